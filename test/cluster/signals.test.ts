import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { replicasOn, violations } from './replicas.js';

let redis;

beforeAll(async () => (redis = await startRedis()));
afterAll(() => redis.stop());

// The lease outlasts the test, so a successor can start only if the lock was released.
const slowTask = () => replicasOn(redis.url, { period: '200ms', runMs: 1000, lease: '1h' });

describe('a process in the middle of a run', () => {
  it.each([
    ['SIGTERM', undefined],
    ['SIGINT', undefined],
    ['SIGTERM', 'hooks'],
    ['SIGTERM', 'signal-exit'],
  ])('drains, frees its lock and exits on %s (%s)', async (signal, quirk) => {
    const replicas = slowTask();
    const leaving = await replicas.start({ quirk });
    await replicas.nextStart();

    leaving.kill(signal);
    expect(await leaving.exited).toEqual([null, signal]);
    await replicas.start();
    await replicas.nextStart();

    expect(violations(replicas.runs())).toEqual([]);
  });

  it('leaves a signal to an app that handles it', async () => {
    const replicas = slowTask();
    const child = await replicas.start({ quirk: 'own-handler' });

    child.kill('SIGTERM');
    await replicas.nextStart(2);

    expect(replicas.all('handled')).toHaveLength(1);
  });

  it.each([undefined, 'hangs'])('leaves no handle behind after close() (%s)', async (quirk) => {
    const replicas = slowTask();
    const child = await replicas.start({ quirk, runMs: quirk ? 3_600_000 : 300 });
    await replicas.until(() => replicas.all('start')[0]);

    child.send('close');

    expect(await child.exited).toEqual([0, null]);
  });

  it('loses its lock within a lease after process.exit()', async () => {
    const replicas = replicasOn(redis.url, { period: '200ms', runMs: 5, lease: '2s' });
    const quitter = await replicas.start({ quirk: 'exits' });
    await quitter.exited;

    const successor = await replicas.start();

    expect((await replicas.nextStart()).pid).toBe(successor.pid);
  });
});
