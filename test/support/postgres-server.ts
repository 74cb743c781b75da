import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { pathOfProgram } from '../../scripts/shared/programs.js';
import { dataDirectory } from './data-directory.js';
import { freePort } from './free-port.js';
import { startServer } from './server-process.js';

function initdb({ directory, spawnOptions }) {
  const settings = ['-U', 'postgres', '--auth=trust', '--no-sync', '--no-locale', '-E', 'UTF8'];
  return promisify(execFile)(pathOfProgram('initdb'), ['-D', directory, ...settings], spawnOptions);
}

/** A real Postgres on a free loopback port. It keeps its data over a restart. */
export async function startPostgres({ args = [] as string[] } = {}) {
  const port = await freePort();
  const { directory, spawnOptions } = await dataDirectory('postgres', initdb);
  const address = ['-h', '127.0.0.1', '-p', String(port), '-k', ''];
  const launch = () =>
    startServer(
      'postgres',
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
