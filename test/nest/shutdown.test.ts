import { Inject, Module } from '@nestjs/common';
import { describe, expect, it } from 'vitest';
import { Scheduled } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

describe('shutdown', () => {
  it('drains a run before any module of the app closes its database', async () => {
    const cluster = createCluster();
    const order = [];
    class Database {
      onModuleDestroy() {
        order.push('database closed');
      }
    }
    class Billing {
      constructor(@Inject(Database) readonly database) {}

      @Scheduled('* * * * * *')
      async charge() {
        await cluster.clock.sleep('10s');
        order.push('charged');
      }
    }
    @Module({ providers: [Database, Billing] })
    class BillingModule {}
    const { app, registry } = await boot([Database], { cluster, imports: [BillingModule] });
    await cluster.advance('1s');

    const closing = app.close();
    await cluster.advance('1s');
    expect(await registry.run('Billing.charge')).toMatchObject({ reason: 'shutting-down' });
    await cluster.advance('20s');
    await closing;

    expect(order).toEqual(['charged', 'database closed', 'database closed']);
  });

  it('aborts signals at the timeout, and frees the lock of a run that then stops', async () => {
    const cluster = createCluster();
    const tasks = (s) => s.call('slow', ({ signal }) => cluster.clock.sleep('1h', signal)).daily();
    const [leaving, staying] = [await boot(tasks, { cluster }), await boot(tasks, { cluster })];
    void leaving.registry.run('slow');
    await cluster.advance('1s');

    const closing = leaving.app.close();
    await cluster.advance('24s');
    expect(await staying.registry.get('slow')).toMatchObject({ running: true });
    await cluster.advance('1s');
    await closing;

    expect(await staying.registry.get('slow')).toMatchObject({ running: false });
  });

  it('returns although a run ignores its signal, which keeps its lock until it ends', async () => {
    const cluster = createCluster();
    const tasks = (schedule) => schedule.call('deaf', () => cluster.clock.sleep('10m')).daily();
    const [leaving, staying] = [await boot(tasks, { cluster }), await boot(tasks, { cluster })];
    void leaving.registry.run('deaf');
    await cluster.advance('1s');

    const closing = leaving.app.close();
    await cluster.advance('30s');
    await closing;
    await cluster.advance('9m');
    expect(await staying.registry.run('deaf')).toMatchObject({ reason: 'overlap' });
    await cluster.advance('1m');

    expect(await staying.registry.history('deaf')).toMatchObject([{ status: 'succeeded' }]);
  });

  it('frees the locks of LockService, and aborts their signals', async () => {
    const cluster = createCluster();
    const [leaving, staying] = [await boot([], { cluster }), await boot([], { cluster })];
    const lock = await leaving.locks.acquire('leader');

    await leaving.app.close();

    expect(lock.signal.reason).toMatchObject({ code: 'SHUTTING_DOWN' });
    expect(await staying.locks.acquire('leader')).toBeDefined();
    await expect(leaving.locks.acquire('other')).rejects.toMatchObject({ code: 'SHUTTING_DOWN' });
  });

  it('does not wait for a timer that hangs on a silent store', async () => {
    const cluster = createCluster();
    const store = unreliableStore(cluster.clock).link();
    const { app } = await boot((s) => s.call('tick', () => {}).everySecond(), { cluster, store });
    store.faults.isSilent = true;
    await cluster.advance('1s', { awaitRuns: false });

    await expect(app.close()).resolves.toBeUndefined();
  });
});
