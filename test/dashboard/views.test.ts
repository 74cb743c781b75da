import { Cron } from '@nestjs/schedule';
import { describe, expect, it, vi } from 'vitest';
import { DebounceFor, memoryStore, StoredSchedules } from '../../lib/index.js';
import { decorated, replica } from '../cron/support.js';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';
import { noTasks, oneTask, serve, throwing } from './serve.js';

const names = ({ rows }) => rows.map(({ name }) => name);
const time = (instant) => new Date(instant).toISOString().slice(11, 16);

function tenants(count) {
  return (schedule) => {
    for (let index = 0; index < count; index++) {
      const task = schedule.call(`tenant-${index}`, () => {});
      if (index % 1000 === 0) task.everySecond();
      else task.cron(`${index % 60} ${index % 11} * * *`);
    }
  };
}

describe('the list', () => {
  it('searches names, descriptions and schedules for every word, in any case', async () => {
    const { view } = await serve((schedule) => {
      schedule
        .call('Billing.export', () => {})
        .description('Für das Büro')
        .mondays()
        .at('8:00');
      schedule.call('Billing.remind (.*)', () => {}).hourly();
    });
    const find = async (search) => names(await view('tasks', { search }));

    expect(await find('  BILLING ')).toHaveLength(2);
    expect(await find('monday billing')).toEqual(['Billing.export']);
    expect(await find('BÜRO')).toEqual(['Billing.export']);
    expect(await find('(.*)')).toEqual(['Billing.remind (.*)']);
    expect(await find('billing refund')).toEqual([]);
  });

  it('falls back on the nearest page that exists', async () => {
    const { view } = await serve(tenants(30));

    expect(await view('tasks', { page: 99 })).toMatchObject({ page: 2, rows: { length: 5 } });
    expect(await view('tasks', { page: 'x' })).toMatchObject({ page: 1, rows: { length: 25 } });
  });

  it("keeps a strip up with another replica's runs", async () => {
    let calls = 0;
    const flaky = (schedule) =>
      schedule.call('flaky', () => ++calls === 2 && throwing('no')()).everyMinute();
    const { cluster } = await serve(flaky);
    const { view } = await serve(flaky, { cluster, enabled: false });
    const strip = async () => (await view('tasks')).rows[0].recent.map(({ status }) => status);

    await cluster.advance('1m');
    expect(await strip()).toEqual(['succeeded']);
    await cluster.advance('1m');
    expect(await strip()).toEqual(['failed', 'succeeded']);
    await cluster.advance('30m');
    expect(await strip()).toEqual(Array(20).fill('succeeded'));
  });

  it('counts the task that has just failed among 5,000, on a later visit too', async () => {
    const { view, cluster } = await serve((schedule) => {
      for (let index = 0; index < 5000; index++) schedule.call(`fine-${index}`, () => {}).daily();
      schedule.call('broken', throwing('no')).hourly();
    });
    expect((await view('tasks')).counts).toMatchObject({ all: 5001, failing: 0, unknown: 0 });

    await cluster.advance('31s');

    expect((await view('tasks')).counts).toMatchObject({ failing: 1, overdue: 0, unknown: 0 });
    expect(names(await view('tasks', { filter: 'failing' }))).toEqual(['broken']);
  });

  it('shares a slow count for three seconds, and keeps it in step with the rows', async () => {
    const cluster = createCluster();
    const store = memoryStore({ clock: cluster.clock });
    const { view, registry } = await serve(tenants(100), { cluster, store, enabled: false });
    const read = store.read.bind(store);
    vi.spyOn(store, 'read').mockImplementation((keys) => {
      if (keys.length === 100) cluster.clock.stall('1s');
      return read(keys);
    });
    const paused = async () => (await view('tasks')).counts.paused;
    expect(await paused()).toBe(0);

    await registry.pause('tenant-1');
    await registry.pause('tenant-99');

    expect(await paused()).toBe(1);
    await cluster.advance('3s');
    expect(await paused()).toBe(2);
  });

  it('counts no task as healthy during an outage, or after it', async () => {
    const cluster = createCluster();
    const store = unreliableStore(cluster.clock).link();
    const broken = (schedule) => schedule.call('broken', throwing('no')).daily();
    const { view, registry } = await serve(broken, { cluster, store });
    await registry.run('broken');

    store.faults.isDown = true;
    expect((await view('tasks', { filter: 'failing' })).counts).toMatchObject({ unknown: 1 });
    for (const screen of ['replicas', 'handlers', 'policies']) {
      expect(await view(screen)).toMatchObject({
        isUnavailable: true,
        cluster: { isIdle: false, outages: [expect.stringContaining('is unavailable')] },
      });
    }
    store.faults.isDown = false;
    expect(names(await view('tasks', { filter: 'failing' }))).toEqual(['broken']);
  });
});

describe('the timeline', () => {
  it('has single runs at their instants, and frequent ones as stretches', async () => {
    const { view } = await serve((schedule) => {
      schedule
        .call('berlin', () => {})
        .dailyAt('2:07')
        .timezone('Europe/Berlin');
      schedule
        .call('office', () => {})
        .everyTenMinutes()
        .between('8:00', '10:30');
      schedule.call('pulse', () => {}).everySecond();
      schedule.call('yearly', () => {}).yearly();
    });
    const { rows } = await view('timeline');

    expect(rows.map(({ due }) => due.map(({ from, to }) => `${time(from)}-${time(to)}`))).toEqual([
      ['01:07-01:07'],
      ['08:00-10:30'],
      ['11:45-11:59'],
      [],
    ]);
    expect(rows[2].due[0].to - rows[2].due[0].from).toBeGreaterThan(86_400_000);
  });

  it('counts neither what no replica would run nor what is over', async () => {
    const { view } = await serve((schedule) => {
      schedule
        .call('elsewhere', () => {})
        .hourly()
        .environments('production');
      schedule.call('just-ran', () => {}).cron('50 11 * * 1');
    });
    const { rows, load } = await view('timeline');

    expect(rows[0]).toMatchObject({ due: [], unscheduled: 'environment' });
    expect(Math.max(...load)).toBe(0);
  });

  it("does not draw another replica's disabled @Cron", async () => {
    const { view, cluster } = await serve(noTasks);
    const Tasks = decorated([Cron('* * * * *', { name: 'sync', disabled: true })], () => {});
    await replica([Tasks], { cluster, namespace: 'shop', guardCron: true });

    expect((await view('timeline')).rows).toMatchObject([{ due: [], unscheduled: 'stopped' }]);
  });

  it('counts the matching tasks of every page in each slot', async () => {
    const { view } = await serve((schedule) => {
      oneTask(schedule);
      for (let index = 0; index < 40; index++) {
        schedule.call(`tenant-${index}`, () => {}).dailyAt(`3:${String(index).padStart(2, '0')}`);
      }
    });
    const { load, start, slotMs } = await view('timeline', { search: 'tenant' });

    const busy = load.flatMap((tasks, slot) =>
      tasks ? [[time(start + slot * slotMs), tasks]] : [],
    );
    expect(Object.fromEntries(busy)).toEqual({ '03:00': 15, '03:15': 15, '03:30': 10 });
  });
});

it('lists each policy with its collapsed count', async () => {
  class Search {
    @DebounceFor('30s')
    async reindex() {}
  }
  const { app, view, cluster } = await serve(oneTask, { providers: [Search] });
  const calls = [1, 2, 3].map(() => app.get(Search).reindex());
  await cluster.advance('1m');
  await Promise.all(calls);

  expect((await view('policies')).policies).toMatchObject([
    {
      method: 'Search.reindex',
      mode: 'debounce',
      waitMs: 30_000,
      collapsed: 2,
      collapsedSince: Date.parse('2027-03-01T11:59:35Z'),
    },
  ]);
});

it('lists the stored schedules that wait for a handler as late', async () => {
  const { app, view, cluster } = await serve(noTasks, { onError: () => {} });
  await app.get(StoredSchedules).setMany('digest', [
    { id: 'due', cron: '0 12 * * *' },
    { id: 'later', cron: '0 9 * * *' },
  ]);
  await cluster.advance('5m');

  expect(await view('schedules', { handler: 'digest', filter: 'late' })).toMatchObject({
    handler: { isScheduled: false, all: 2, late: 1 },
    rows: [{ id: 'due' }],
  });
  expect((await view('schedules', { handler: 'digets' })).message).toMatch(
    'Did you mean "digest"?',
  );
});

it('finds a stored schedule whose id a phone has capitalised, and prefers an exact match', async () => {
  const { app, view } = await serve(noTasks, { onError: () => {} });
  const ids = ['acme', 'Zed', 'zed'];
  await app.get(StoredSchedules).setMany(
    'digest',
    ids.map((id) => ({ id, every: '1h' })),
  );
  const find = async (search) => (await view('schedules', { handler: 'digest', search })).rows;

  expect(await find('Acme ')).toMatchObject([{ id: 'acme' }]);
  expect(await find('Zed')).toMatchObject([{ id: 'Zed' }]);
});

it.each([false, true])(
  'says that nothing is scheduling once the last worker has gone, if an API with no task has enabled: %s',
  async (enabled) => {
    const { view, cluster } = await serve(noTasks, { enabled });
    const worker = await boot(oneTask, { cluster, namespace: 'shop' });
    expect((await view('task', { task: 'invoices' })).cluster.isIdle).toBe(false);

    await worker.app.close();

    expect((await view('task', { task: 'invoices' })).message).toMatch('Nothing is scheduling');
  },
);
