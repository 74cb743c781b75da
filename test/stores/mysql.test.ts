import { createPool, createPoolCluster } from 'mysql2';
import { createConnection, createPoolCluster as createPromiseCluster } from 'mysql2/promise';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { mysqlStore } from '../../lib/stores/mysql/index.js';
import { startMysql } from '../support/mysql-server.js';
import { describeSql, documentedTable } from './sql-suite.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE, valueOf } from './suites.js';

// Settings that an adapter could trip over.
const server = await startMysql({
  args: ['--sql-mode=TRADITIONAL,ANSI_QUOTES,NO_BACKSLASH_ESCAPES', '--default-time-zone=+05:45'],
});
afterAll(server.stop);

async function query(sql: string) {
  const connection = await createConnection({ uri: server.url, multipleStatements: true });
  const [rows] = await connection.query(sql).finally(() => connection.end());
  return rows as Record<string, unknown>[];
}

describeContract('mysqlStore', () => mysqlStore(server.url));
describeOutages('mysql', () => server);
describeSql('mysqlStore', {
  open: (table, user = 'root') => mysqlStore(server.url.replace('root@', `${user}@`), { table }),
  query,
  indexMarker: 'part TINYINT',
  createLimitedUser: (table) =>
    query(`CREATE USER limited@localhost;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ${table} TO limited@localhost`),
  deadlocks: async () => Number((await query(`SHOW STATUS LIKE 'Innodb_deadlocks'`))[0]!.Value),
});

describe('mysqlStore on a lent pool', () => {
  function lentPool() {
    const options = { connectionLimit: 1, nestTables: true, bigNumberStrings: true };
    const pool = createPool({ uri: server.url, supportBigNumbers: true, ...options });
    onTestFinished(() => pool.promise().end());
    return pool;
  }

  it('takes either kind of pool, and leaves it open', async () => {
    const pool = lentPool();
    for (const [key, target] of Object.entries({ callbacks: pool, promises: pool.promise() })) {
      const store = mysqlStore(target);
      expect(await store.swap(key, undefined, 'value', MINUTE)).toMatchObject({ swapped: true });
      expect(await valueOf(store, key)).toBe('value');
      await store.close!();
    }

    await expect(pool.promise().query('SELECT 1')).resolves.toBeDefined();
  });

  it.each([
    ['callbacks', createPoolCluster],
    ['promises', createPromiseCluster],
  ])('takes one server of a PoolCluster with %s, and refuses the whole', async (style, create) => {
    const cluster = create();
    onTestFinished(() => cluster.end());
    cluster.add('primary', { uri: server.url });
    const store = closedAfterTest(mysqlStore(cluster.of('primary')));

    await store.swap(`cluster of ${style}`, undefined, 'value', MINUTE);

    expect(await valueOf(store, `cluster of ${style}`)).toBe('value');
    expect(() => mysqlStore(cluster)).toThrow(/whole PoolCluster.*cluster\.of\('primary'\)/);
  });

  it('grants nothing that would not be committed', async () => {
    const pool = lentPool().promise();
    await closedAfterTest(mysqlStore(server.url)).read(['table']);
    await pool.query('SET autocommit = 0');

    const swap = closedAfterTest(mysqlStore(pool)).swap('uncommitted', undefined, 'x', MINUTE);

    await expect(swap).rejects.toThrow(/needs autocommit/);
  });

  it('works on the documented table', async () => {
    await query(documentedTable('MEDIUMBLOB').replace('scheduling_store', 'by_hand'));
    const store = closedAfterTest(mysqlStore(lentPool(), { table: 'by_hand' }));

    await store.swap('key', undefined, 'value', MINUTE);

    expect((await store.read(['key', 'KEY'])).values).toEqual(['value', undefined]);
  });
});
