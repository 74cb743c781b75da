import pg from 'pg';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { startPostgres } from '../support/postgres-server.js';
import { describeSql, documentedTable } from './sql-suite.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE, valueOf } from './suites.js';

// Settings that an adapter could trip over.
const settings = [
  'default_transaction_isolation=serializable',
  'standard_conforming_strings=off',
  'timezone=Asia/Kathmandu',
];
const server = await startPostgres({ args: settings.flatMap((setting) => ['-c', setting]) });
afterAll(server.stop);

async function query(sql: string) {
  const client = new pg.Client(server.url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

describeContract('postgresStore', () => postgresStore(server.url));
describeOutages('postgres', () => server);
describeSql('postgresStore', {
  open: (table, user = 'postgres') =>
    postgresStore(server.url.replace('postgres@', `${user}@`), { table }),
  query,
  indexMarker: 'part smallint',
  createLimitedUser: (table) =>
    query(`CREATE USER limited; GRANT SELECT, INSERT, UPDATE, DELETE ON ${table} TO limited`),
  deadlocks: async () =>
    Number((await query('SELECT sum(deadlocks) FROM pg_stat_database'))[0].sum),
});

describe('postgresStore on a lent pool', () => {
  function createPool() {
    const types = { getTypeParser: (oid: number) => (text: string) => (oid === 25 ? text : '?') };
    const pool = new pg.Pool({ connectionString: server.url, max: 1, types });
    onTestFinished(() => pool.end());
    return pool;
  }

  it('leaves the pool open, and no state on its connection', async () => {
    const pool = createPool();
    const store = postgresStore(pool, { table: 'public.lent' });

    await store.write('key', 'value', MINUTE);
    expect(await valueOf(store, 'key')).toBe('value');
    await store.close!();

    expect((await pool.query('SHOW lock_timeout')).rows).toEqual([{ lock_timeout: '0' }]);
  });

  it('works on the documented table', async () => {
    await query(documentedTable('bytea').replace('scheduling_store', 'by_hand'));
    const store = closedAfterTest(postgresStore(createPool(), { table: 'by_hand' }));

    await store.swap('key', undefined, 'value', MINUTE);

    expect(await valueOf(store, 'key')).toBe('value');
  });
});
