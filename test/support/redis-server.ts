import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './free-port.js';
import { startServer } from './server-process.js';

/** A real Redis on a free loopback port. It keeps its data over a restart only if `persistent`. */
export async function startRedis({ persistent = false, args = [] as string[] } = {}) {
  const port = await freePort();
  const directory = await mkdtemp(join(tmpdir(), 'scheduling-redis-'));
  const storage = persistent ? ['--appendonly', 'yes', '--appendfsync', 'always'] : [];
  const address = ['--bind', '127.0.0.1', '--port', String(port)];
  const launch = () =>
    startServer(
      'redis-server',
      [...address, '--dir', directory, '--save', '', ...storage, ...args],
      /Ready to accept connections/,
    );
  let server = await launch();

  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    connection: { host: '127.0.0.1', port },
    signal: (signal: NodeJS.Signals) => server.child.kill(signal),
    kill: () => server.stop(),
    async restart() {
      await server.stop();
      server = await launch();
    },
    async stop() {
      await server.stop();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
