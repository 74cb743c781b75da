import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

/** Takes a port that the system handed out to one below the range that it hands out. */
const OFFSET = 30_000;
/** Lower ports include those that browsers and `fetch` refuse. */
const LOWEST = 12_000;

/**
 * A loopback port for a program that cannot listen on port 0, or that must come back after a restart.
 *
 * A port that the system handed out could go to any other socket while no server is bound to it. So
 * this process keeps that one until it ends, as its claim on a twin that the system never hands out.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const claim = await listenOn(0);
    const port = (claim.address() as AddressInfo).port - OFFSET;
    if (port >= LOWEST && (await isFree(port))) return port;
    claim.close();
  }
}

async function isFree(port: number) {
  try {
    await once((await listenOn(port)).close(), 'close');
    return true;
  } catch (error) {
    if (error.code === 'EADDRINUSE') return false;
    throw error;
  }
}

async function listenOn(port: number) {
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  return server.unref();
}
