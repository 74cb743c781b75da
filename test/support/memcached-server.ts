import { freePort } from './free-port.js';
import { startServer } from './server-process.js';
import { unprivilegedUser } from './unprivileged.js';

/** A real memcached on a free loopback port. A restart empties it. */
export async function startMemcached({ args = [] as string[] } = {}) {
  const port = await freePort();
  const address = ['-l', '127.0.0.1', '-p', String(port), '-U', '0'];
  // Only at this verbosity does it say that it is ready.
  const launch = () =>
    startServer('memcached', [...address, '-vv', ...args], /server listening/, unprivilegedUser());
  let server = await launch();

  return {
    port,
    url: `memcached://127.0.0.1:${port}`,
    kill: () => server.stop(),
    async restart() {
      await server.stop();
      server = await launch();
    },
    stop: () => server.stop(),
  };
}
