import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { Redis } from 'ioredis';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { boot } from '../support/app.js';
import { startMemcached } from '../support/memcached-server.js';
import { startMysql } from '../support/mysql-server.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import { storeAt } from './stores.js';

const LEASE_MS = 4000;
const BLOCK_MS = 7000;

const busPort = String(await getPort({ host: '127.0.0.1' }));
const servers = await Promise.all([
  startRedis(),
  startRedis({ args: ['--cluster-enabled', 'yes', '--cluster-port', busPort] }),
  startRedis(),
  startPostgres(),
  startMysql(),
  startMemcached(),
]);
const [redis, cluster, forgetful, postgres, mysql, memcached] = servers;
const children = [];
afterAll(async () => {
  for (const child of children) child.kill('SIGKILL');
  await Promise.all(servers.map((server) => server.stop()));
});

async function ask({ url }, ...command) {
  const client = new Redis(url);
  return client.call(...command).finally(() => client.disconnect());
}

await ask(cluster, 'CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
await ask(cluster, 'CONFIG', 'SET', 'cluster-announce-ip', '127.0.0.1');
await vi.waitFor(async () => expect(await ask(cluster, 'CLUSTER', 'INFO')).toMatch(/state:ok/), {
  timeout: 20_000,
});

async function startHolder(settings) {
  const argument = JSON.stringify({ lease: `${LEASE_MS}ms`, blockMs: BLOCK_MS, ...settings });
  const child = fork(new URL('./holder.ts', import.meta.url), [argument], {
    execArgv: ['--import', 'tsx'],
  });
  children.push(child);
  const arrivals = new EventEmitter();
  const [ready, started, ended] = ['ready', 'start', 'end'].map((type) =>
    once(arrivals, type).then(([report]) => report),
  );
  child.on('message', (report) => arrivals.emit(report.type, report));
  await ready;
  return { child, started, ended };
}

/** A process that is blocked under its very first lock, and a rival that waits for that lock. */
async function contest({ url }, { client, ...settings } = {}) {
  const namespace = randomUUID();
  const { locks } = await boot([], { store: await storeAt(url, client), namespace });
  const holder = await startHolder({ url, client, namespace, ...settings });
  holder.child.send('lock');
  await holder.started;
  return { ...holder, takenAt: locks.run('billing', () => Date.now(), { wait: '40s' }) };
}

describe('a blocked event loop', () => {
  it.each([
    ['a Redis URL', redis, 'url'],
    ['a lent ioredis client with a key prefix', redis, 'lent'],
    ['a Redis Cluster', cluster, 'cluster'],
    ['the node-redis client of a cache', redis, 'cache'],
    ['a Postgres URL', postgres, 'url'],
    ['a lent Postgres pool that sets its search path', postgres, 'lent'],
    ['a MySQL URL', mysql, 'url'],
    ['a lent MySQL pool', mysql, 'lent'],
    ['Memcached', memcached, 'url'],
  ])('keeps its lock on %s', async (_name, server, client) => {
    const { ended, takenAt } = await contest(server, { client });

    expect((await ended).aborted).toBe(false);
    expect(await takenAt).toBeGreaterThanOrEqual((await ended).at);
  });

  it.each(['SIGKILL', 'SIGSTOP'])('loses it within its own lease after %s', async (signal) => {
    const settings = { lease: '60s', lockOptions: { lease: `${LEASE_MS}ms` }, blockMs: 60_000 };
    const { child, takenAt } = await contest(redis, settings);
    await sleep(LEASE_MS + 1000);

    const stoppedAt = Date.now();
    child.kill(signal);

    expect(await takenAt).toBeGreaterThan(stoppedAt);
    expect(await takenAt).toBeLessThan(stoppedAt + LEASE_MS + 1500);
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

  it('keeps a job that BullMQ delivers again from starting beside the first', async () => {
    const settings = { url: redis.url, queue: randomUUID() };
    const first = await startHolder({ ...settings, namespace: 'one', blockMs: 12_000 });
    first.child.send('dispatch');
    await first.started;
    // Apps of different namespaces share the locks of a queue.
    const second = await startHolder({ ...settings, namespace: 'other', blockMs: 0 });
    const jobKey = `bull:${settings.queue}:1`;
    const timesStarted = async () => Number(await ask(redis, 'HGET', jobKey, 'ats'));
    await vi.waitFor(async () => expect(await timesStarted()).toBeGreaterThan(1), 11_000);

    const ended = await first.ended;
    first.child.kill('SIGKILL');

    expect(ended.aborted).toBe(false);
    const startedBeside = await Promise.race([second.started, { at: Infinity }]);
    expect(startedBeside.at).toBeGreaterThanOrEqual(ended.at);
  });
});
