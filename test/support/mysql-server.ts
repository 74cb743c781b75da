import { execFile } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import getPort from 'get-port';
import { startServer } from './server-process.js';
import { unprivilegedDirectory } from './unprivileged.js';

/** A real MariaDB on a free loopback port, with a database `test`. It keeps data over a restart. */
export async function startMysql({ args = [] as string[] } = {}) {
  const port = await getPort({ host: '127.0.0.1' });
  const { directory, spawnOptions } = await unprivilegedDirectory('mysql');
  // Debian keeps the server off an ordinary user's PATH.
  const options = { ...spawnOptions, env: { PATH: `${process.env.PATH}:/usr/sbin` } };
  // A starting server deletes the temporary tables that it finds, so each needs a folder of its own.
  const folders = [`--datadir=${directory}`, `--tmpdir=${directory}`];
  const storage = ['--no-defaults', ...folders, '--innodb-log-file-size=16M'];
  const install = [...storage, '--auth-root-authentication-method=normal', '--skip-test-db'];
  await promisify(execFile)('mariadb-install-db', install, options);
  // Unlike the one that MariaDB would install, this database is not open to every user.
  await writeFile(`${directory}/init.sql`, 'CREATE DATABASE IF NOT EXISTS test;\n');
  storage.push(`--init-file=${directory}/init.sql`);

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
