import { EventEmitter } from 'node:events';
import { PGlite, types } from '@electric-sql/pglite';

/** As much of `pg.Pool` and its clients as BullMQ and the outbox use, on PGlite's single session. */
export class EmbeddedPool extends EventEmitter {
  readonly totalCount = 1;

  // BullMQ expects big integers as text, which is how `pg` gives them.
  constructor(readonly database = new PGlite({ parsers: { [types.INT8]: String } })) {
    super();
  }

  async query<Row>(sql: string | { text: string; rowMode?: 'array' }, values?: unknown[]) {
    const { text, rowMode } = typeof sql === 'string' ? { text: sql, rowMode: undefined } : sql;
    // Only `exec` takes several statements at once, and only `query` takes values.
    const results = values
      ? [await this.database.query(text, values)]
      : await this.database.exec(text, { rowMode });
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
