import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { describe, expect, it } from 'vitest';
import { SchedulingHealthIndicator } from '../../lib/health/index.js';
import { boot, createCluster, defining } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

async function setup(handler) {
  const cluster = createCluster();
  const store = unreliableStore(cluster.clock).link();
  const tasks = defining((schedule) => schedule.call('bill', handler).everyMinute());
  const imports = [TerminusModule];
  const { app, locks, logs } = await boot([tasks, SchedulingHealthIndicator], {
    cluster,
    store,
    imports,
  });
  const check = () =>
    app
      .get(HealthCheckService)
      .check([() => app.get(SchedulingHealthIndicator).isHealthy()])
      .catch((error) => ({ http: error.getStatus(), ...error.getResponse() }));
  await cluster.advance('10m');
  return { store, check, locks, logs };
}

describe('the health indicator', () => {
  it('is up while tasks succeed, and down when the store is', async () => {
    const { store, check } = await setup(() => {});
    expect(await check()).toMatchObject({ status: 'ok', info: { scheduling: { status: 'up' } } });

    store.faults.isDown = true;

    expect(await check()).toMatchObject({
      http: 503,
      error: { scheduling: { storeError: expect.stringContaining('ECONNREFUSED') } },
    });
  });

  it('is down, and logs no recovery, while the store can create keys but not change them', async () => {
    const { store, check, locks, logs } = await setup(() => {});
    const { swap } = store;
    const refuse = () => Promise.reject(new Error('No permission to overwrite'));
    store.swap = (key, expected, ...rest) => (expected ? refuse() : swap(key, expected, ...rest));
    store.write = refuse;

    expect(await check()).toMatchObject({
      error: { scheduling: { storeError: expect.stringContaining('No permission') } },
    });
    expect(await locks.acquire('new')).toBeDefined();
    expect(logs.join()).not.toContain('answers again');
  });

  it('is down while a task is overdue', async () => {
    const { check } = await setup(() => Promise.reject(new Error('boom')));

    expect(await check()).toMatchObject({
      http: 503,
      error: { scheduling: { overdue: ['bill'] } },
    });
  });
});
