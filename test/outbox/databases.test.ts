import { readFileSync } from 'node:fs';
import { Global, Inject, Injectable, Module } from '@nestjs/common';
import {
  ClsPluginTransactional,
  getTransactionToken,
  TransactionHost,
} from '@nestjs-cls/transactional';
import { TransactionalAdapterDrizzleOrm } from '@nestjs-cls/transactional-adapter-drizzle-orm';
import { TransactionalAdapterPrisma } from '@nestjs-cls/transactional-adapter-prisma';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { ClsModule } from 'nestjs-cls';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { memoryStore, Outbox } from '../../lib/index.js';
import { OutboxTable } from '../../lib/outbox/table.js';
import { mysqlStore } from '../../lib/stores/mysql/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { databaseOf } from '../../lib/stores/sql/database.js';
import { eventually } from '../support/eventually.js';
import { startMysql } from '../support/mysql-server.js';
import { startPgBouncer } from '../support/pgbouncer-server.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import { DRIVERS, ORMS, PRISMA_PATIENCE } from './libraries.js';
import { bootShop, inTransaction, waitingIn } from './shop.js';

/** What a driver could take for a parameter, an escape or the end of a text. */
const AWKWARD = `?? $1 :name \\' "; -- \0 é 😀`;
const UNDO = new Error('Undo');
const STORES = { postgres: postgresStore, mysql: mysqlStore };
let redis, servers;

beforeAll(async () => {
  const [postgres, mysql] = await Promise.all([startPostgres(), startMysql()]);
  [redis, servers] = [await startRedis(), { postgres, mysql }];
});
afterAll(() => Promise.all([redis, servers.postgres, servers.mysql].map(({ stop }) => stop())));

async function connect(open, url: string) {
  const connected = await open(url);
  onTestFinished(connected.close);
  return connected;
}

describe.each(['postgres', 'mysql'])('on %s', (kind) => {
  const [openDriver] = Object.values(DRIVERS[kind]);
  const shopOn = (url = servers[kind].url, table?: string, options = {}) =>
    bootShop(redis.connection, { outbox: STORES[kind](url, { table }), ...options });

  it.each(Object.entries({ ...DRIVERS[kind], ...ORMS }))(
    'dispatches only what a transaction of %s commits',
    async (_name, open) => {
      const { transaction, savepoint, roots } = await connect(open, servers[kind].url);
      const { outbox, invoices } = await shopOn();
      const add = (tx, data: string) => outbox.add(tx, invoices, 'send', data);
      const addAndUndo = (tx) => add(tx, 'undone').then(() => Promise.reject(UNDO));

      await expect(transaction(addAndUndo)).rejects.toBe(UNDO);
      await transaction(async (tx) => {
        await add(tx, AWKWARD);
        await expect(savepoint(tx, addAndUndo)).rejects.toBe(UNDO);
        await savepoint(tx, (part) => add(part, 'kept'));
        await outbox.flush();
        expect(await waitingIn(invoices)).toEqual([]);
      });
      for (const root of roots) {
        await expect(add(root, 'root')).rejects.toThrow(/no open transaction/);
      }
      await outbox.flush();

      expect(await waitingIn(invoices)).toEqual([AWKWARD, 'kept']);
    },
  );

  it('takes a function that runs SQL, and one statement for a dispatch', async () => {
    const { transaction } = await connect(openDriver, servers[kind].url);
    const { outbox, invoices } = await shopOn();
    const statements = [];

    await transaction((tx) =>
      outbox.add((sql) => (statements.push(sql), tx.query(sql)), 'invoices', 'send', 1),
    );
    await outbox.flush();

    expect(statements).toEqual([expect.stringMatching(/^INSERT/)]);
    expect(await waitingIn(invoices)).toEqual([1]);
  });

  it('keeps the order of more jobs, and larger ones, than one statement or batch holds', async () => {
    const { transaction } = await connect(openDriver, servers[kind].url);
    const { outbox, invoices } = await shopOn();
    const padOf = (n: number) => 'x'.repeat(n % 100 === 0 && n < 500 ? 1_100_000 : 0);
    const jobs = Array.from({ length: 1600 }, (_, n) => ({ name: 'send', data: [n, padOf(n)] }));

    await transaction((tx) => outbox.addBulk(tx, invoices, jobs));
    await outbox.flush();

    const sizes = (data) => data.map(([n, pad]) => [n, pad.length]);
    expect(sizes(await waitingIn(invoices))).toEqual(sizes(jobs.map(({ data }) => data)));
  });

  it('is not held up by an open transaction, and finds its rows when it commits', async () => {
    const [slow, quick] = await Promise.all(
      [1, 2].map(() => connect(openDriver, servers[kind].url)),
    );
    const { outbox, invoices } = await shopOn();

    await slow.transaction(async (tx) => {
      await outbox.add(tx, invoices, 'send', 'slow');
      await quick.transaction((other) => outbox.add(other, invoices, 'send', 'quick'));
      await outbox.flush();
    });
    await outbox.flush();

    expect(await waitingIn(invoices)).toEqual(['quick', 'slow']);
  });

  it('sets aside what is refused for good, and retries or discards it', async () => {
    const { transaction } = await connect(openDriver, servers[kind].url);
    const { outbox, invoices, table, errors } = await shopOn();
    const parent = { id: 'parent', queue: invoices.qualifiedName };
    const target = invoices.qualifiedName;

    await transaction(async (tx) => {
      for (const child of [1, 2]) await outbox.add(tx, invoices, 'send', child, { parent });
      await outbox.add(tx, invoices, 'send', 'later');
    });
    await outbox.flush();

    expect(await waitingIn(invoices)).toEqual(['later']);
    expect(await table.backlog()).toEqual([{ target, waiting: 0, longestWaitMs: 0, setAside: 2 }]);
    await eventually(() =>
      expect(errors).toMatchObject(Array(2).fill({ source: 'outbox', name: target })),
    );

    const [first, second] = await table.readSetAside({});
    expect(first.error).toContain('Missing key for parent job');
    await invoices.add('parent', 'parent', { jobId: 'parent', delay: 3_600_000 });
    await table.discard(first);
    await table.retry(second);
    await outbox.flush();

    expect(await waitingIn(invoices)).toEqual(['later', 2]);
    expect(await table.backlog()).toEqual([]);
  });

  it("works on the manual's tables, with no right to create any", async () => {
    const page = (name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8');
    const heading = kind === 'postgres' ? 'Postgres' : 'MySQL';
    const sqlOf = (name) => page(name).match(`\`\`\`sql\n-- ${heading}[^\`]*`)[0].slice(6);
    const user = kind === 'postgres' ? 'shop' : "shop@'127.0.0.1'";
    const admin = await connect(openDriver, servers[kind].url);
    await admin.transaction(async (tx) => {
      await tx.query(`CREATE USER ${user}`);
      for (const name of ['stores', 'outbox']) {
        const create = sqlOf(name).replace('scheduling_store', 'by_hand');
        await tx.query(create);
        await tx.query(
          `GRANT SELECT, INSERT, UPDATE, DELETE ON ${create.match(/by_hand\w*/)} TO ${user}`,
        );
      }
    });
    const url = servers[kind].url.replace(/\/\/\w+@/, '//shop@');
    const { transaction } = await connect(openDriver, url);
    const { outbox, invoices } = await shopOn(url, 'by_hand');
    const unmigrated = await shopOn(url, 'missing');

    await transaction((tx) => outbox.add(tx, invoices, 'send', 1));
    await outbox.flush();

    expect(await waitingIn(invoices)).toEqual([1]);
    // MySQL does not tell a user without rights that the table is missing.
    const why = kind === 'postgres' ? /missing_outbox.* docs\/outbox.md/ : /denied.*missing_outbox/;
    await expect(unmigrated.outbox.flush()).rejects.toThrow(why);
  });
});

it.each([
  ['TypeORM', (token) => new TransactionalAdapterTypeOrm({ dataSourceToken: token }), 1],
  ['Drizzle', (token) => new TransactionalAdapterDrizzleOrm({ drizzleInstanceToken: token }), 0],
  [
    'Prisma',
    (token) =>
      new TransactionalAdapterPrisma({
        prismaInjectionToken: token,
        defaultTxOptions: PRISMA_PATIENCE,
      }),
    0,
  ],
])('takes the tx of @nestjs-cls/transactional for %s', async (name, adapterFor, root) => {
  const { roots } = await connect(ORMS[name], servers.postgres.url);
  @Global()
  @Module({ providers: [{ provide: 'db', useValue: roots[root] }], exports: ['db'] })
  class DatabaseModule {}
  const plugin = new ClsPluginTransactional({
    adapter: adapterFor('db'),
    enableTransactionProxy: true,
  });
  const { app, outbox, invoices } = await bootShop(redis.connection, {
    outbox: postgresStore(servers.postgres.url),
    imports: [DatabaseModule, ClsModule.forRoot({ plugins: [plugin] })],
  });
  const [host, proxy] = [app.get(TransactionHost), app.get(getTransactionToken())];
  const add = (tx, data: string) => outbox.add(tx, invoices, 'send', data);

  await host.withTransaction(() => add(host.tx, 'host'));
  await host.withTransaction(() => add(proxy, 'proxy'));
  const undone = host.withTransaction(() =>
    add(host.tx, 'undone').then(() => Promise.reject(UNDO)),
  );
  await expect(undone).rejects.toBe(UNDO);
  await expect(add(host.tx, 'outside')).rejects.toThrow(/no open transaction/);
  await outbox.flush();

  expect(await waitingIn(invoices)).toEqual(['host', 'proxy']);
});

describe('on Postgres', () => {
  function poolAt(connectionString: string, options = {}) {
    const pool = new pg.Pool({ connectionString, ...options }).on('error', () => {});
    onTestFinished(() => pool.end());
    return pool;
  }

  it('works through PgBouncer in transaction mode, with two replicas', async () => {
    const bouncer = await startPgBouncer(servers.postgres.port);
    onTestFinished(bouncer.stop);
    const pool = poolAt(bouncer.url);
    const options = () => ({
      outbox: postgresStore(bouncer.url, { table: 'pooled' }),
      namespace: 'pooled',
    });
    const shops = [
      await bootShop(redis.connection, options()),
      await bootShop(redis.connection, options()),
    ];
    const numbers = [...Array(30).keys()];

    for (const n of numbers) {
      await inTransaction(pool, (tx) => shops[n % 2].outbox.add(tx, 'invoices', 'send', n));
    }
    await shops[0].outbox.flush();

    expect(await waitingIn(shops[0].invoices)).toEqual(numbers);
  });

  it("writes to the relay's table whatever the search path, and refuses another database", async () => {
    const { url } = servers.postgres;
    const [pool, other] = [poolAt(url), poolAt(url.replace(/postgres$/, 'other'))];
    const { outbox, invoices } = await bootShop(redis.connection, { outbox: postgresStore(url) });
    await outbox.flush();
    await pool.query('CREATE DATABASE other');
    await pool.query(`CREATE SCHEMA tenant;
      CREATE TABLE tenant.scheduling_store_outbox (LIKE scheduling_store_outbox INCLUDING ALL)`);

    await inTransaction(pool, async (tx) => {
      await tx.query('SET LOCAL search_path TO tenant');
      await outbox.add(tx, invoices, 'send', 1);
    });
    const elsewhere = inTransaction(other, (tx) => outbox.add(tx, invoices, 'send', 2));
    await expect(elsewhere).rejects.toThrow(/in another database than the outbox's table/);
    await outbox.flush();

    expect(await waitingIn(invoices)).toEqual([1]);
  });

  it('reads no more rows for a batch because the backlog is long and has no statistics yet', async () => {
    const pool = poolAt(servers.postgres.url, { max: 1 });
    const table = new OutboxTable(databaseOf(postgresStore(pool, { table: 'long' })), 'shop');
    await table.open();
    // Postgres counts for one transaction, and the pool has only this connection.
    await pool.query(`BEGIN; INSERT INTO long_outbox (namespace, target, created_at, payload)
      SELECT 'shop', 'invoices', now(), '{}' FROM generate_series(1, 30000)`);

    const batch = await table.read('invoices');
    await table.read('invoices', batch);
    await table.delete('invoices', batch);
    await table.setAside('invoices', (await table.read('invoices'))[0], 'Refused');

    const { rows } =
      await pool.query(`SELECT n_tup_del::int AS deleted, (seq_tup_read + idx_tup_fetch)::int AS read
      FROM pg_stat_xact_user_tables WHERE relname = 'long_outbox'`);
    expect(rows[0].deleted).toBe(500);
    expect(rows[0].read).toBeLessThan(5000);
  });

  it("uses the module's store, and makes its table at boot only if the Outbox is injected", async () => {
    const pool = poolAt(servers.postgres.url, { max: 1 });
    const store = () => postgresStore(pool, { table: 'by_default' });
    const tableOf = async () =>
      (await pool.query(`SELECT to_regclass('by_default_outbox') AS name`)).rows[0].name;
    @Injectable()
    class Orders {
      @Inject(Outbox) outbox: Outbox;
    }

    const without = await bootShop(redis.connection, { store: store() });
    expect(await without.table.backlog()).toBeUndefined();
    await without.app.close();
    expect(await tableOf()).toBeNull();

    const { app, invoices } = await bootShop(redis.connection, {
      store: store(),
      providers: [Orders],
    });
    await eventually(async () => expect(await tableOf()).toBe('by_default_outbox'));
    await app.get(Orders).outbox.flush();
    await inTransaction(pool, (tx) => app.get(Orders).outbox.add(tx, invoices, 'send', 1));
    await eventually(async () => expect(await waitingIn(invoices)).toEqual([1]));

    const noDatabase = bootShop(redis.connection, { store: memoryStore(), providers: [Orders] });
    await expect(noDatabase).rejects.toThrow(/The Outbox has no database/);
    const wrongKind = bootShop(redis.connection, { outbox: 'postgres://me:secret@db' });
    await expect(wrongKind).rejects.toThrow(/"outbox" must be postgresStore\(...\) or mysqlStore/);
  });
});
