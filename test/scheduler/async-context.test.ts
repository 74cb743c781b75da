import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { Cron, SchedulerRegistry } from '@nestjs/schedule';
import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../lib/index.js';
import { decorated, replica } from '../cron/support.js';
import { boot, createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { bootTask, fail, nothing } from '../tasks/helpers.js';

const tenant = new AsyncLocalStorage<string>();
const inRequest = (work) => tenant.run('acme', work);

/** `look(place)` makes a function that notes which tenant it was called for. */
function witness() {
  const seen = {};
  const look = (place) => () => ((seen[place] ??= tenant.getStore()), true);
  const expectNoTenantIn = async (...places) => {
    await eventually(() => expect(Object.keys(seen).sort()).toEqual(places.sort()));
    expect(Object.entries(seen).filter(([, name]) => name)).toEqual([]);
  };
  return { look, expectNoTenantIn };
}

describe("a request's async context", () => {
  it.each([
    ['the default store', (task) => task],
    ['a store that no task had used', (task) => task.useStore('other')],
  ])('reaches no task after add() on %s', async (_, place) => {
    const { look, expectNoTenantIn } = witness();
    const { registry, events } = await boot((s) => s.call('old', look('old')).everySecond(), {
      stores: { other: memoryStore() },
    });
    events.on('TaskSucceeded', look('listener'));

    inRequest(() =>
      registry.add((s) => place(s.call('new', look('new')).everySecond().when(look('filter')))),
    );

    await expectNoTenantIn('old', 'new', 'filter', 'listener');
  });

  it('reaches no guarded @Cron after setTime() and start()', async () => {
    const { look, expectNoTenantIn } = witness();
    const Tasks = decorated([Cron('0 0 1 1 *', { name: 'cron', disabled: true })], look('cron'));
    const { app } = await replica([Tasks], { guardCron: true });
    const job = app.get(SchedulerRegistry).getCronJob('cron');

    inRequest(() => {
      job.setTime(new job.cronTime.constructor('* * * * * *'));
      job.start();
    });

    await expectNoTenantIn('cron');
  });

  it.each(['run', 'runDue'])(
    'reaches nothing that %s() starts, and stays with its caller',
    async (method) => {
      const { look, expectNoTenantIn } = witness();
      const { registry, events } = await boot(
        (s) => s.call('task', look('task')).everyMinute().before(look('hook')).after(fail),
        { cluster: createCluster(), enabled: false, onError: look('onError') },
      );
      events.on('TaskStarted', look('listener'));

      const afterwards = await inRequest(async () => {
        await registry[method]('task');
        return tenant.getStore();
      });

      expect(afterwards).toBe('acme');
      await expectNoTenantIn('task', 'hook', 'listener', 'onError');
    },
  );

  it('reaches no store, and stays with the work of LockService.run', async () => {
    const { look, expectNoTenantIn } = witness();
    const data = memoryStore();
    const watched =
      (method) =>
      (...args) => (look('store')(), data[method](...args));
    const methods = { read: watched('read'), swap: watched('swap'), write: watched('write') };
    const { locks } = await boot([], { store: { name: 'watched', scope: 'process', ...methods } });
    const names = ['a', 'b', 'c'];

    const own = names.map((name) =>
      tenant.run(name, () => locks.run('key', () => tenant.getStore(), { wait: '30s' })),
    );

    expect(await Promise.all(own)).toEqual(names);
    await expectNoTenantIn('store');
  });

  it('reaches no listener of a run that it aborts', async () => {
    const { look, expectNoTenantIn } = witness();
    const waits = ({ signal }) => {
      signal.addEventListener('abort', look('abort'));
      look('task')();
      return once(signal, 'abort');
    };
    const { run, registry, events } = await bootTask((s) => s.call('task', waits));
    events.on('LockLost', look('listener'));
    const running = run();
    await expectNoTenantIn('task');

    await inRequest(() => registry.releaseLock('task'));
    await running;

    await expectNoTenantIn('task', 'abort', 'listener');
  });
});

it('keeps a context that a filter or a listener enters from other tasks', async () => {
  const { look, expectNoTenantIn } = witness();
  const enter = () => (tenant.enterWith('acme'), true);
  const cluster = createCluster();
  const { events } = await boot(
    (schedule) => {
      schedule.call('first', nothing).everyMinute().when(enter);
      schedule.call('second', look('task')).everyMinute().when(look('filter'));
    },
    { cluster },
  );
  events.on('TaskStarted', enter);
  events.on('TaskStarted', look('listener'));

  await cluster.advance('2m');

  await expectNoTenantIn('task', 'filter', 'listener');
});
