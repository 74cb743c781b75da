import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { StoredSchedules } from '../../lib/index.js';
import { boot, defining } from '../support/app.js';
import { compile } from '../support/compile.js';
import { startRedis } from '../support/redis-server.js';
import { handling, many } from './digests.js';
import { OPEN } from './open.js';
import { START } from './servers.js';

const PATIENCE = { timeout: 50_000, interval: 100 };
const YEARLY = { cron: '0 9 29 2 *' };
const inAWhile = (milliseconds) => new Date(Date.now() + milliseconds);
const idsOf = (items) => items.map(({ id }) => id).sort();

const [doomedWorker] = await compile(new URL('doomed-worker.ts', import.meta.url));

/** Apps on one real store, each with a connection of its own. */
function fleetOn(kind, url, namespace) {
  const calls = [];
  const handle = (context) => {
    calls.push({ ...context });
    if (context.data === 'bad') throw new Error('no mailbox');
  };
  async function join(providers) {
    const replica = await boot(providers, { store: OPEN[kind](url), namespace });
    return { ...replica, schedules: replica.app.get(StoredSchedules) };
  }
  return { calls, join, worker: () => join([handling('digest', handle)]), api: () => join([]) };
}

describe.each(Object.keys(START))('on %s', (kind) => {
  let server;
  beforeAll(async () => void (server = await START[kind]()));
  afterAll(() => server.stop());

  it('runs each of a crowd once over two replicas, and as last edited', async () => {
    const { calls, worker, api } = fleetOn(kind, server.url, 'crowd');
    const { schedules, registry } = await api();
    const odd = ["'; --", 'a\0b', '{x}', '😀', 'A', 'a', 'a '].map((id) => ({
      id,
      at: new Date(),
    }));
    const timers = [...many(150, { at: new Date() }), ...odd];
    await registry.pauseAll();
    await Promise.all([worker(), worker()]);
    await schedules.setMany('digest', [...timers, { id: 'gone', at: new Date() }]);
    await schedules.set('digest', 'tenant-7', { at: new Date(), data: 'bad' });
    await schedules.delete('digest', 'gone');

    await registry.resumeAll();
    await schedules.set('digest', 'thrice', { every: '1s', limit: 3 });

    const expected = [...idsOf(timers), 'thrice', 'thrice', 'thrice'].sort();
    await expect.poll(() => idsOf(calls), PATIENCE).toEqual(expected);
    const failing = () => schedules.list('digest', { only: 'failing', prefix: 'tenant' });
    await expect.poll(failing, PATIENCE).toMatchObject({ rows: [{ id: 'tenant-7', data: 'bad' }] });
    const first = await schedules.list('digest');
    const second = await schedules.list('digest', { after: first.next });
    expect(idsOf([...first.rows, ...second.rows])).toEqual([...new Set(expected)]);
    expect(await schedules.count('digest')).toBe(timers.length + 1);
    expect(calls).toHaveLength(expected.length);
  });

  it('resumes the timers of a killed process, which another process had set', async () => {
    const { calls, worker, api } = fleetOn(kind, server.url, 'killed');
    const child = fork(doomedWorker, [kind, server.url, 'killed'], { execArgv: [] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const [{ schedules }] = await Promise.all([api(), once(child, 'message')]);
    const started = new Set();
    child.on('message', (id) => started.add(id));
    const timers = many(30, { at: inAWhile(500) });
    await schedules.setMany('digest', timers);
    await expect.poll(() => started.size, PATIENCE).toBe(20);

    child.kill('SIGKILL');
    await worker();

    await expect.poll(() => idsOf(calls), PATIENCE).toEqual(idsOf(timers));
    const resumed = calls.filter(({ checkpoint }) => checkpoint === 'halfway');
    expect(idsOf(resumed)).toEqual([...started].sort());
  }, 180_000);

  if (!['redis', 'postgres', 'mysql'].includes(kind)) return;

  it('keeps them all through a crash of the server, and runs each once', async () => {
    const { calls, worker } = fleetOn(kind, server.url, 'restart');
    const { schedules } = await worker();
    const timers = many(50, { at: inAWhile(3000) });
    await schedules.set('digest', 'paused', YEARLY);
    await schedules.pause('digest', 'paused');
    await schedules.setMany('digest', timers);

    await server.restart();

    await expect.poll(() => idsOf(calls), PATIENCE).toEqual(idsOf(timers));
    expect(await schedules.get('digest', 'paused')).toMatchObject({ paused: true });
  }, 120_000);

  if (kind !== 'postgres') return;

  it('names a missing table, keeps tasks running, and works once the documented SQL is run', async () => {
    const admin = new pg.Client(server.url);
    await admin.connect();
    onTestFinished(() => admin.end());
    const page = readFileSync(new URL('../../docs/stores.md', import.meta.url), 'utf8');
    const [store, index] = [...page.matchAll(/```sql\n-- Postgres(.*?)```/gs)].map(
      ([, sql]) => `--${sql}`,
    );
    const grant = 'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA app TO app';
    await admin.query(`CREATE USER app; CREATE SCHEMA app; GRANT USAGE ON SCHEMA app TO app;
      ALTER USER app SET search_path = app; SET search_path = app; ${store}; ${grant}`);
    const { calls, join } = fleetOn(kind, server.url.replace('postgres@', 'app@'), 'migrated');
    const { schedules, next } = await join([
      handling('digest', ({ id }) => calls.push({ id })),
      defining((s) => s.call('tick', () => {}).everySecond()),
    ]);
    const set = () => schedules.set('digest', 'a', { at: inAWhile(0) });

    await expect(set()).rejects.toThrow('scheduling_store_index');
    await next('TaskSucceeded');
    await admin.query(`${index}; ${grant}`);
    await set();

    await expect.poll(() => idsOf(calls), PATIENCE).toEqual(['a']);
  });
});

it('refuses a Redis that may evict them, and says so at the boot of a handler', async () => {
  const redis = await startRedis({
    args: ['--maxmemory', '100mb', '--maxmemory-policy', 'allkeys-lru'],
  });
  onTestFinished(redis.stop);
  const { schedules, errors } = await fleetOn('redis', redis.url, 'evicting').worker();
  const refusal = { code: 'STORE_UNSUPPORTED', message: expect.stringContaining('noeviction') };

  await expect(schedules.set('digest', 'a', YEARLY)).rejects.toMatchObject(refusal);
  await expect.poll(() => errors, PATIENCE).toMatchObject([{ error: refusal }]);
  expect(await schedules.count('digest')).toBe(0);
});
