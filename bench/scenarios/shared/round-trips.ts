import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

const SILENCE_MS = 200;

/**
 * A proxy to a local Redis that counts the round trips a client must wait for. While counting, it
 * holds back replies until the client has fallen silent, so requests sent together count as one.
 */
export async function startRoundTripCounter(redisPort: number) {
  const held: [Socket, Buffer][] = [];
  let silence: NodeJS.Timeout | undefined;
  let roundTrips = 0;

  function deliver() {
    if (held.length > 0) roundTrips++;
    for (const [client, reply] of held.splice(0)) client.write(reply);
  }

  const server = createServer({ noDelay: true }, (client) => {
    const redis = connect({ port: redisPort, host: '127.0.0.1', noDelay: true });
    client.on('data', () => silence?.refresh()).pipe(redis);
    redis.on('data', (reply: Buffer) => {
      if (!silence) return void client.write(reply);
      held.push([client, reply]);
      silence.refresh();
    });
    client.on('error', () => redis.destroy());
    redis.on('error', () => client.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async count(work: () => Promise<unknown>) {
      roundTrips = 0;
      silence = setTimeout(deliver, SILENCE_MS);
      await work();
      clearTimeout(silence);
      silence = undefined;
      deliver();
      return roundTrips;
    },
    stop: () => server.close(),
  };
}
