// Copies of all that a Redis or a Postgres holds, as text that can be read and compared.
import { execFileSync } from 'node:child_process';
import { Redis } from 'ioredis';
import pg from 'pg';

/** A dump is put back as if this long had passed since, so every lease in it has lapsed. */
const DOWNTIME_MS = 60_000;

/** For each type of key, the command that reads it and the one that writes it from that reply. */
const REDIS_TYPES = {
  string: { read: ['GET'], write: (key, value) => [['SET', key, value]] },
  list: { read: ['LRANGE', 0, -1], write: (key, items) => [['RPUSH', key, ...items]] },
  set: { read: ['SMEMBERS'], write: (key, members) => [['SADD', key, ...members]] },
  hash: { read: ['HGETALL'], write: (key, fields) => [['HSET', key, ...fields]] },
  zset: {
    read: ['ZRANGE', 0, -1, 'WITHSCORES'],
    write: (key, pairs) => [['ZADD', key, ...pairs.toReversed()]],
  },
  stream: {
    read: ['XRANGE', '-', '+'],
    write: (key, entries) => entries.map(([id, fields]) => ['XADD', key, id, ...fields]),
  },
};

/** One line of JSON for each key. */
export async function dumpRedis(url: string): Promise<string> {
  const redis = new Redis(url, { protocol: 2 });
  const lines: string[] = [];
  for (const key of (await redis.keys('*')).sort()) {
    const [type, ttlMs] = [await redis.type(key), await redis.pttl(key)];
    if (type === 'none') continue;
    const [command, ...args] = REDIS_TYPES[type].read;
    const value = await redis.call(command, key, ...args);
    lines.push(JSON.stringify({ key, type, ttlMs: ttlMs < 0 ? undefined : ttlMs, value }));
  }
  redis.disconnect();
  return `${lines.join('\n')}\n`;
}

export async function restoreRedis(url: string, dump: string): Promise<void> {
  const redis = new Redis(url);
  await redis.flushall();
  for (const line of dump.trim().split('\n')) {
    const { key, type, ttlMs, value } = JSON.parse(line);
    for (const [command, ...args] of REDIS_TYPES[type].write(key, value)) {
      await redis.call(command, ...args);
    }
    if (ttlMs !== undefined) await redis.pexpire(key, ttlMs - DOWNTIME_MS);
  }
  redis.disconnect();
}

/** The library's tables with their rows, and the rows of BullMQ's, which its own migration makes. */
export async function dumpPostgres(url: string): Promise<string> {
  const dump = (...args: string[]) =>
    execFileSync(
      'pg_dump',
      ['--column-inserts', '--rows-per-insert=1000', '--no-owner', ...args, url],
      { encoding: 'utf8' },
    )
      .split('\n')
      .filter((line) => !/^(--|\\|SET |SELECT pg_catalog.set_config|$)/.test(line));
  const names = async (sql: string) => (await query(url, sql)).rows.map(({ name }) => name);
  const tables = await names(`
    SELECT format('%I.%I', table_schema, table_name) AS name FROM information_schema.tables
    WHERE table_name LIKE '%schedul%' AND table_name <> 'scheduler'`);
  const sequences = await names(
    `SELECT format('%I.%I', schemaname, sequencename) AS name FROM pg_sequences`,
  );
  const expiring = tables.filter((table) => !table.endsWith('_index'));
  const age = `now() - '${new Date().toISOString()}' - interval '${DOWNTIME_MS} milliseconds'`;
  return [
    ...dump(...tables.map((table) => `--table=${table}`)),
    ...expiring.map((table) => `UPDATE ${table} SET expires_at = expires_at + (${age});`),
    ...sequences.map((sequence) => `CREATE SEQUENCE IF NOT EXISTS ${sequence};`),
    ...dump(
      '--data-only',
      ...['bullmq.migration', ...tables].map((table) => `--exclude-table=${table}`),
    ),
    '',
  ].join('\n');
}

export async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  return client.query(sql).finally(() => client.end());
}
