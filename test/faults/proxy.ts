import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';

export type Mischief = 'drop-replies' | 'delay-replies' | 'halve-replies' | 'delay-requests';

interface Link {
  client: Socket;
  upstream: Socket;
  /** Part of a reply is gone, so nothing more may reach the client. */
  isBroken: boolean;
}

/** The share of replies that are cut in half. With all of them, no client could reconnect. */
const HALVED_SHARE = 0.15;

/**
 * A loopback proxy in front of the suite's own server, which misbehaves for a while on request.
 * It adds `distanceMs` to every round trip, half on each way.
 */
export async function startFaultyProxy(targetPort: number, distanceMs = 0) {
  const links = new Set<Link>();
  const active = new Map<Mischief, Promise<void>>();

  function passReply(link: Link, reply: Buffer) {
    if (active.has('drop-replies')) link.isBroken = true;
    if (link.isBroken) return;
    if (active.has('halve-replies') && Math.random() < HALVED_SHARE) {
      link.isBroken = true;
      link.client.end(reply.subarray(0, reply.length >> 1));
    } else {
      after('delay-replies', () => link.client.write(reply));
    }
  }

  function after(mischief: Mischief, send: () => void) {
    const ending = active.get(mischief);
    if (ending) void ending.then(send);
    else send();
  }

  // Timers of one length fire in the order in which they were set, so no bytes change places.
  function afar(pass: (bytes: Buffer) => void) {
    return distanceMs === 0
      ? pass
      : (bytes: Buffer) => void setTimeout(pass, distanceMs / 2, bytes);
  }

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    const link = { client, upstream, isBroken: false };
    links.add(link);
    for (const socket of [client, upstream]) socket.on('error', () => undefined);
    // A delayed request still arrives after its sender has given up on it, or died.
    client.on(
      'data',
      afar((request: Buffer) => after('delay-requests', () => upstream.write(request))),
    );
    client.on(
      'close',
      afar(() => after('delay-requests', () => upstream.end())),
    );
    client.on('close', () => links.delete(link));
    upstream.on(
      'data',
      afar((reply: Buffer) => passReply(link, reply)),
    );
    upstream.on(
      'close',
      afar(() => after('delay-replies', () => client.end())),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  return {
    port: (server.address() as AddressInfo).port,
    /** Resolves when it is over. Connections that lost a reply are then hung up on. */
    async misbehave(mischief: Mischief, lastsMs: number) {
      while (active.has(mischief)) await active.get(mischief);
      const ending = delay(lastsMs).then(() => void active.delete(mischief));
      active.set(mischief, ending);
      await ending;
      if (mischief !== 'drop-replies') return;
      for (const { client, isBroken } of links) if (isBroken) client.destroy();
    },
    stop() {
      server.close();
      for (const { client, upstream } of links) [client, upstream].forEach((end) => end.destroy());
    },
  };
}
