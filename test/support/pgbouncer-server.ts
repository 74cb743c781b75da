import { rm, writeFile } from 'node:fs/promises';
import { freePort } from './free-port.js';
import { startServer } from './server-process.js';
import { unprivilegedDirectory } from './unprivileged.js';

/** A real PgBouncer before a test's Postgres. Each transaction may get another server connection. */
export async function startPgBouncer(postgresPort: number) {
  const port = await freePort();
  const { directory, spawnOptions } = await unprivilegedDirectory('pgbouncer');
  const config = `
[databases]
postgres = host=127.0.0.1 port=${postgresPort} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query_always = 1
`;
  await writeFile(`${directory}/pgbouncer.ini`, config);
  // Debian keeps the server off an ordinary user's PATH.
  const options = { ...spawnOptions, env: { PATH: `${process.env.PATH}:/usr/sbin` } };
  const server = await startServer('pgbouncer', ['pgbouncer.ini'], /process up/, options);

  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    async stop() {
      await server.stop();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
