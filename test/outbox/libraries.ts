// How an app opens a transaction and a savepoint with each library, on either database.
import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { MikroORM as MikroMysql } from '@mikro-orm/mysql';
import { MikroORM as MikroPostgres } from '@mikro-orm/postgresql';
import { PrismaMariaDb } from '@prisma/adapter-mariadb';
import { PrismaPg } from '@prisma/adapter-pg';
import { drizzle as drizzleMysql } from 'drizzle-orm/mysql2';
import { drizzle as drizzlePostgres } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { Kysely, MysqlDialect, PostgresDialect, sql } from 'kysely';
import mysql from 'mysql2';
import pg from 'pg';
import { DataSource } from 'typeorm';

type Work = (tx) => Promise<unknown>;

interface Connected {
  /** What the library offers that is no transaction. */
  readonly roots: object[];
  /** Both undo their work if it throws. */
  transaction(work: Work): Promise<unknown>;
  savepoint(tx, work: Work): Promise<unknown>;
  close(): Promise<unknown>;
}

const ROOT = join(import.meta.dirname, '../..');
const isPostgres = (url: string) => url.startsWith('postgres');

async function between(run, [begin, commit, undo]: string[], work: () => Promise<unknown>) {
  await run(begin);
  try {
    await work();
  } catch (error) {
    await run(undo);
    throw error;
  }
  await run(commit);
}

const TRANSACTION = ['BEGIN', 'COMMIT', 'ROLLBACK'];
const SAVEPOINT = ['SAVEPOINT part', 'RELEASE SAVEPOINT part', 'ROLLBACK TO SAVEPOINT part'];

/** For a driver, whose transaction is its connection. */
function bySql(tx, run, roots: object[], close): Connected {
  return {
    roots,
    transaction: (work) => between(run, TRANSACTION, () => work(tx)),
    savepoint: (_tx, work) => between(run, SAVEPOINT, () => work(tx)),
    close,
  };
}

async function connectPg(url: string, keepsStatus = true) {
  const [client, pool] = [new pg.Client(url), new pg.Pool({ connectionString: url })];
  await client.connect();
  if (!keepsStatus) Object.assign(client, { getTransactionStatus: undefined });
  const run = (text: string) => client.query(text);
  return bySql(client, run, [client, pool], () => client.end());
}

async function connectMysql(url: string, { hasCallbacks = false, keepsStatus = true } = {}) {
  const [connection, pool] = [mysql.createConnection(url), mysql.createPool(url)];
  if (!keepsStatus) Object.defineProperty(connection, 'serverStatus', { set() {} });
  const promised = connection.promise();
  const tx = hasCallbacks ? connection : promised;
  const run = (text: string) => promised.query(text);
  return bySql(tx, run, [tx, hasCallbacks ? pool : pool.promise()], () => promised.end());
}

/** Generating a client needs no engine, so the variable names a file that is never run. */
async function generatePrisma(provider: string) {
  const directory = join(ROOT, '.tmp/prisma', provider);
  const schema = join(directory, 'schema.prisma');
  await mkdir(directory, { recursive: true });
  await writeFile(
    schema,
    `generator client {\n provider = "prisma-client"\n output = "./client"\n}\n` +
      `datasource db {\n provider = "${provider}"\n}\n`,
  );
  const env = { CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
  const command = [join(ROOT, 'node_modules/.bin/prisma'), 'generate', '--schema', schema];
  await promisify(execFile)(process.execPath, command, { env: { ...process.env, ...env } });
  return (await import(join(directory, 'client/client.ts'))).PrismaClient;
}

const prismaClients = {};
export const PRISMA_PATIENCE = { maxWait: 60_000, timeout: 60_000 };

export const DRIVERS = {
  postgres: {
    pg: connectPg,
    'an older pg, which keeps no status': (url) => connectPg(url, false),
  },
  mysql: {
    mysql2: connectMysql,
    'mysql2 with callbacks': (url) => connectMysql(url, { hasCallbacks: true }),
    'an older mysql2, which keeps no status': (url) => connectMysql(url, { keepsStatus: false }),
  },
};

export const ORMS: Record<string, (url: string) => Promise<Connected>> = {
  async TypeORM(url) {
    const source = new DataSource({ type: isPostgres(url) ? 'postgres' : 'mariadb', url });
    await source.initialize();
    return {
      roots: [source.manager, source, source.createQueryRunner()],
      transaction: (work) => source.transaction(work),
      savepoint: (tx, work) => tx.transaction(work),
      close: () => source.destroy(),
    };
  },

  async 'TypeORM with a QueryRunner'(url) {
    const orm = await ORMS.TypeORM(url);
    return {
      ...orm,
      transaction: (work) => orm.transaction((manager) => work(manager.queryRunner)),
      savepoint: (runner, work) => runner.manager.transaction(() => work(runner)),
    };
  },

  async Prisma(url) {
    const provider = isPostgres(url) ? 'postgresql' : 'mysql';
    const PrismaClient = await (prismaClients[provider] ??= generatePrisma(provider));
    const adapter = isPostgres(url) ? new PrismaPg(url) : new PrismaMariaDb(url);
    const prisma = new PrismaClient({ adapter });
    return {
      roots: [prisma, prisma.$extends({})],
      transaction: (work) => prisma.$extends({}).$transaction(work, PRISMA_PATIENCE),
      savepoint: (tx, work) => tx.$transaction(work, PRISMA_PATIENCE),
      close: () => prisma.$disconnect(),
    };
  },

  async Drizzle(url) {
    const pool = isPostgres(url)
      ? new pg.Pool({ connectionString: url })
      : mysql.createPool(url).promise();
    const db = (isPostgres(url) ? drizzlePostgres : drizzleMysql)({ client: pool });
    return {
      roots: [db],
      transaction: (work) => db.transaction(work),
      savepoint: (tx, work) => tx.transaction(work),
      close: () => pool.end(),
    };
  },

  async Kysely(url) {
    const dialect = isPostgres(url)
      ? new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) })
      : new MysqlDialect({ pool: mysql.createPool(url) });
    const db = new Kysely({ dialect });
    return {
      roots: [db],
      transaction: (work) => db.transaction().execute(work),
      savepoint: (tx, work) =>
        between(
          (text) => sql.raw(text).execute(tx),
          SAVEPOINT,
          () => work(tx),
        ),
      close: () => db.destroy(),
    };
  },

  async Knex(url) {
    const db = knex({ client: isPostgres(url) ? 'pg' : 'mysql2', connection: url });
    const ended = await db.transaction();
    await ended.commit();
    return {
      roots: [db, ended],
      transaction: (work) => db.transaction(work),
      savepoint: (tx, work) => tx.transaction(work),
      close: () => db.destroy(),
    };
  },

  async MikroORM(url) {
    const discovery = { warnWhenNoEntities: false };
    const orm = await (isPostgres(url) ? MikroPostgres : MikroMysql).init({
      clientUrl: url,
      discovery,
    });
    return {
      roots: [orm.em, orm.em.fork()],
      transaction: (work) => orm.em.transactional(work),
      savepoint: (em, work) => em.transactional(work),
      close: () => orm.close(),
    };
  },
};
