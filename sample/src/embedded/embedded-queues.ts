import { EventEmitter } from 'node:events';
import { PGlite, types } from '@electric-sql/pglite';
import {
  createPostgresBackend,
  DEFAULT_SCHEMA,
  type QueueOptions,
  runMigrations,
  setDefaultBackendFactory,
} from 'bullmq';

/** Puts BullMQ on a Postgres inside this process, so that the sample needs no server. */
export async function embeddedQueues(): Promise<QueueOptions> {
  // BullMQ expects big integers as text, which is how `pg` gives them.
  const pool = new EmbeddedPool(await PGlite.create({ parsers: { [types.INT8]: String } }));
  await runMigrations(pool);
  await pool.query(`SET search_path TO ${DEFAULT_SCHEMA}`);
  setDefaultBackendFactory(createPostgresBackend);
  return { connection: pool as QueueOptions['connection'] };
}

/** As much of `pg.Pool` and its clients as BullMQ uses, on PGlite's single session. */
class EmbeddedPool extends EventEmitter {
  constructor(private readonly database: PGlite) {
    super();
  }

  async query<Row>(text: string, values?: unknown[]) {
    // Only `exec` takes several statements at once, and only `query` takes values.
    const results = values
      ? [await this.database.query(text, values)]
      : await this.database.exec(text);
    const { rows = [], affectedRows = 0 } = results.at(-1) ?? {};
    return { rows: rows as Row[], rowCount: rows.length || affectedRows };
  }

  async connect() {
    const client = new EmbeddedPool(this.database);
    const release = this.database.onNotification((channel, payload) => {
      client.emit('notification', { channel, payload });
    });
    return Object.assign(client, { release });
  }

  end(): Promise<void> {
    return this.database.close();
  }
}
