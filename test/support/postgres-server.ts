import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import getPort from 'get-port';
import { startServer } from './server-process.js';
import { unprivilegedDirectory } from './unprivileged.js';

const DEBIAN_VERSIONS = '/usr/lib/postgresql';

/** Debian keeps the server's programs off the PATH. */
function program(name: string) {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS) : [];
  const paths = versions.map((version) => join(DEBIAN_VERSIONS, version, 'bin', name));
  return paths.findLast(existsSync) ?? name;
}

/** A real Postgres on a free loopback port. It keeps its data over a restart. */
export async function startPostgres({ args = [] as string[] } = {}) {
  const port = await getPort({ host: '127.0.0.1' });
  const { directory, spawnOptions } = await unprivilegedDirectory('postgres');
  await promisify(execFile)(
    program('initdb'),
    ['-D', directory, '-U', 'postgres', '--auth=trust', '--no-sync', '--no-locale', '-E', 'UTF8'],
    spawnOptions,
  );
  const address = ['-h', '127.0.0.1', '-p', String(port), '-k', ''];
  const launch = () =>
    startServer(
      program('postgres'),
      ['-D', directory, ...address, ...args],
      /ready to accept connections/,
      spawnOptions,
    );
  let server = await launch();
  // SIGQUIT is a crash that takes the backends along. After SIGKILL they would linger.
  const kill = () => server.stop('SIGQUIT');

  return {
    port,
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    kill,
    async restart() {
      await kill();
      server = await launch();
    },
    async stop() {
      await kill();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
