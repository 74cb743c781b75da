import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { boot } from '../support/app.js';
import { compile } from '../support/compile.js';
import { freePort } from '../support/free-port.js';
import { startMemcached } from '../support/memcached-server.js';
import { startMysql } from '../support/mysql-server.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import { storeAt } from './stores.js';

const LEASE_MS = 4000;
const BLOCK_MS = 7000;

const busPort = String(await freePort());
const servers = await Promise.all([
  startRedis(),
  startRedis({ args: ['--cluster-enabled', 'yes', '--cluster-port', busPort] }),
  startRedis(),
  startPostgres(),
  startMysql(),
  startMemcached(),
]);
const [redis, cluster, forgetful, postgres, mysql, memcached] = servers;
const directory = await mkdtemp(join(tmpdir(), 'scheduling-stall-'));
afterAll(() => rm(directory, { recursive: true }));
afterAll(() => Promise.all(servers.map((server) => server.stop())));

async function ask({ url }, ...command) {
  if (!url.startsWith('redis')) {
    const client = url.startsWith('mysql') ? await createConnection(url) : new pg.Client(url);
    await client.connect();
    return client.query(...command).finally(() => client.end());
  }
  const client = new Redis(url);
  return client.call(...command).finally(() => client.disconnect());
}

await ask(postgres, 'CREATE SCHEMA shop');
await ask(cluster, 'CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
await ask(cluster, 'CONFIG', 'SET', 'cluster-announce-ip', '127.0.0.1');
await vi.waitFor(async () => expect(await ask(cluster, 'CLUSTER', 'INFO')).toMatch(/state:ok/), {
  timeout: 20_000,
});

const [holderProgram] = await compile(new URL('holder.ts', import.meta.url));

async function startHolder(settings) {
  const argument = JSON.stringify({ lease: `${LEASE_MS}ms`, blockMs: BLOCK_MS, ...settings });
  const child = fork(holderProgram, [argument], { execArgv: [], silent: true });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  onTestFinished(() => void child.kill('SIGKILL'));
  const arrivals = new EventEmitter();
  const [ready, started, ended] = ['ready', 'start', 'end'].map((type) =>
    once(arrivals, type).then(([report]) => report),
  );
  child.on('message', (report) => arrivals.emit(report.type, report));
  await ready;
  return { child, started, ended, output: () => output };
}

/** A process that is blocked under its very first lock, and a rival that waits for that lock. */
async function contest({ url }, { client, command = 'lock', ...settings } = {}) {
  const namespace = randomUUID();
  const { locks } = await boot([], { store: await storeAt(url, client), namespace });
  const holder = await startHolder({ url, client, namespace, ...settings });
  holder.child.send(command);
  await holder.started;
  return { ...holder, takenAt: locks.run('billing', () => Date.now(), { wait: '40s' }) };
}

describe('a blocked event loop', () => {
  it.each([
    ['a lent ioredis client with a key prefix', redis, 'lent'],
    ['a Redis Cluster', cluster, 'cluster'],
    ['the node-redis client of a cache', redis, 'cache'],
    ['a lent Postgres pool that sets its search path', postgres, 'lent'],
    ['a lent MySQL pool', mysql, 'lent'],
    ['Memcached', memcached, 'url'],
    ['files', { url: directory }, 'url'],
  ])('keeps its lock on %s', async (_name, server, client) => {
    const { ended, takenAt } = await contest(server, { client });

    expect((await ended).aborted).toBe(false);
    expect(await takenAt).toBeGreaterThanOrEqual((await ended).at);
  });

  it('keeps it when it is blocked a second time', async () => {
    const { ended, takenAt } = await contest(redis, {
      command: 'lockAndBlockTwice',
      blockMs: 5000,
    });

    expect((await ended).aborted).toBe(false);
    expect(await takenAt).toBeGreaterThanOrEqual((await ended).at);
  });

  it("loses it within the lock's own lease once it is suspended", async () => {
    // The rival gives up long before the app's usual lease would end.
    const settings = { lease: '5m', lockOptions: { lease: `${LEASE_MS}ms` }, blockMs: 300_000 };
    const { child, takenAt } = await contest(redis, settings);
    await sleep(LEASE_MS + 1000);

    const stoppedAt = Date.now();
    child.kill('SIGSTOP');

    expect(await takenAt).toBeGreaterThan(stoppedAt);
  });

  it('loses it after maxStall, and knows so before it has yielded', async () => {
    const { ended, takenAt } = await contest(redis, { maxStall: '2500ms', blockMs: 9000 });

    expect(await takenAt).toBeLessThan((await ended).at);
    expect((await ended).aborted).toBe(true);
  });

  it('knows that its lock is lost if the store lost its data meanwhile', async () => {
    const { ended } = await contest(forgetful);
    await sleep(LEASE_MS + 500);

    await ask(forgetful, 'FLUSHALL');

    expect((await ended).aborted).toBe(true);
  });

  it.each([
    ['Redis', redis],
    ['Postgres', postgres],
  ])('keeps its job on %s from stalling, and the next one waiting', async (_name, { url }) => {
    const settings = { url, queue: randomUUID() };
    const [first, second] = await Promise.all([
      startHolder({ ...settings, namespace: 'one' }),
      // Apps of different namespaces share the locks of a queue.
      startHolder({ ...settings, namespace: 'other', blockMs: 0 }),
    ]);
    first.child.send('dispatch');
    await first.started;

    second.child.send('dispatch');

    const ended = await first.ended;
    expect(ended.aborted).toBe(false);
    expect((await second.started).at).toBeGreaterThanOrEqual(ended.at);
  });
});

describe('the thread that keeps locks', () => {
  async function bootAndListThreads(options = {}) {
    const threads = [];
    const add = (thread) => threads.push(thread);
    process.on('worker', add);
    onTestFinished(() => void process.off('worker', add));
    const tasks = (schedule) => schedule.call('yearly', () => {}).yearly();
    const store = await storeAt(redis.url);
    return { threads, ...(await boot(tasks, { store, namespace: randomUUID(), ...options })) };
  }

  it('starts with the first lock, serves all others, and ends with the app', async () => {
    const { app, locks, registry, threads } = await bootAndListThreads();
    await registry.list();
    expect(threads).toHaveLength(0);

    await locks.acquire('stock');
    await registry.run('yearly');
    expect(threads).toHaveLength(1);

    await app.close();
    await vi.waitFor(() => expect(threads[0].threadId).toBe(-1), 20_000);
  });

  it('never starts if maxStall is off', async () => {
    const { locks, registry, threads } = await bootAndListThreads({ maxStall: '0s' });

    await locks.acquire('stock');
    await registry.run('yearly');

    expect(threads).toHaveLength(0);
  });

  it('lets a process exit although a lock is still held', async () => {
    const { child } = await startHolder({ url: redis.url, shutdownTimeout: '1s' });

    child.send('closeUnderLock');

    expect(await once(child, 'exit')).toEqual([0, null]);
  });

  it.each([
    ['Redis', redis, ['ACL SETUSER shop on >s3cret ~* +@all', 'ACL SETUSER shop off']],
    ['Postgres', postgres, ['CREATE USER shop SUPERUSER', 'ALTER USER shop NOLOGIN']],
    [
      'MySQL',
      mysql,
      [
        "GRANT ALL ON test.* TO shop@'127.0.0.1' IDENTIFIED BY 's3cret'",
        "DROP USER shop@'127.0.0.1'",
      ],
    ],
  ])('says that %s refuses it, and not with which password', async (_name, server, statements) => {
    const [admit, refuse] = statements.map((text) => (server === redis ? text.split(' ') : [text]));
    await ask(server, ...admit);
    const url = server.url.replace(/\/\/(\w+@)?/, '//shop:s3cret@');
    const { child, started, ended, output } = await startHolder({ url, namespace: randomUUID() });
    child.send('lock');
    await started;

    await ask(server, ...refuse);

    expect((await ended).aborted).toBe(true);
    await vi.waitFor(
      () => expect(output()).toMatch(/cannot keep them.*store is unavailable/),
      10_000,
    );
    expect(output()).not.toContain('s3cret');
  });
});
