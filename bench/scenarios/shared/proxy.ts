import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A loopback proxy to a local Redis. `link` passes on what the two ends of a connection send. */
export async function startProxy(redisPort: number, link: (client: Socket, redis: Socket) => void) {
  const server = createServer({ noDelay: true }, (client) => {
    const redis = connect({ port: redisPort, host: '127.0.0.1', noDelay: true });
    for (const event of ['error', 'close']) {
      client.on(event, () => redis.destroy());
      redis.on(event, () => client.destroy());
    }
    link(client, redis);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close(),
  };
}

/** Puts Redis at a distance, with half of the round trip in each direction. */
export function startDelayingProxy(redisPort: number, roundTripMs: number) {
  const pass = (from: Socket, to: Socket) =>
    from.on('data', (chunk) => setTimeout(() => to.write(chunk), roundTripMs / 2));
  return startProxy(redisPort, (client, redis) => {
    pass(client, redis);
    pass(redis, client);
  });
}
