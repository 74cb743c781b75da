import type { Socket } from 'node:net';
import { startProxy } from './proxy.js';

const SILENCE_MS = 200;

/**
 * A proxy to a local Redis that counts the round trips a client must wait for. While counting, it
 * holds back replies until the client has fallen silent, so requests sent together count as one.
 */
export async function startRoundTripCounter(redisPort: number) {
  const held: [Socket, Buffer][] = [];
  let silence: NodeJS.Timeout | undefined;
  let traffic = { roundTrips: 0, bytes: 0 };

  function hear(chunk: Buffer) {
    traffic.bytes += chunk.length;
    silence?.refresh();
  }

  function deliver() {
    if (held.length > 0) traffic.roundTrips++;
    for (const [client, reply] of held.splice(0)) client.write(reply);
  }

  const proxy = await startProxy(redisPort, (client, redis) => {
    client.on('data', hear).pipe(redis);
    redis.on('data', (reply: Buffer) => {
      hear(reply);
      if (silence) held.push([client, reply]);
      else client.write(reply);
    });
  });

  return {
    ...proxy,
    /** The round trips during `work`, and their bytes in both directions. */
    async count(work: () => Promise<unknown>) {
      traffic = { roundTrips: 0, bytes: 0 };
      silence = setTimeout(deliver, SILENCE_MS);
      await work();
      clearTimeout(silence);
      silence = undefined;
      deliver();
      return { ...traffic };
    },
  };
}
