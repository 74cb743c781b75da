import { execFile } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { dataDirectory } from './data-directory.js';
import { freePort } from './free-port.js';
import { startServer } from './server-process.js';

function storageIn(directory: string) {
  // A starting server deletes the temporary tables that it finds, so each needs a folder of its own.
  const folders = [`--datadir=${directory}`, `--tmpdir=${directory}`];
  return ['--no-defaults', ...folders, '--innodb-log-file-size=16M'];
}

/** None of the user's settings for MariaDB, and a PATH on which Debian's server can be found. */
const env = { PATH: `${process.env.PATH}:/usr/sbin` };

function install({ directory, spawnOptions }) {
  const accounts = ['--auth-root-authentication-method=normal', '--skip-test-db'];
  const args = [...storageIn(directory), ...accounts];
  return promisify(execFile)('mariadb-install-db', args, { ...spawnOptions, env });
}

/** A real MariaDB on a free loopback port, with a database `test`. It keeps data over a restart. */
export async function startMysql({ args = [] as string[] } = {}) {
  const port = await freePort();
  const { directory, spawnOptions } = await dataDirectory('mariadbd', install);
  const options = { ...spawnOptions, env };
  // Unlike the one that MariaDB would install, this database is not open to every user.
  await writeFile(`${directory}/init.sql`, 'CREATE DATABASE IF NOT EXISTS test;\n');
  const storage = [...storageIn(directory), `--init-file=${directory}/init.sql`];

  const address = ['--bind-address=127.0.0.1', `--port=${port}`, `--socket=${directory}/socket`];
  const launch = () =>
    startServer('mariadbd', [...storage, ...address, ...args], /ready for connections/, options);
  let server = await launch();

  return {
    port,
    url: `mysql://root@127.0.0.1:${port}/test`,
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
