import { describe, expect, it, vi } from 'vitest';
import { DebounceFor, memoryStore } from '../../lib/index.js';
import { createCluster } from '../support/app.js';
import { oneTask, serve, throwing } from './serve.js';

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

  it('finds the failing and overdue tasks beyond the first page', async () => {
    const { view, cluster } = await serve((schedule) => {
      for (let index = 0; index < 300; index++) schedule.call(`fine-${index}`, () => {}).daily();
      schedule.call('broken', throwing('no')).hourly();
    });
    await cluster.advance('10m');

    expect((await view('tasks')).counts).toMatchObject({ all: 301, failing: 0, isPartial: true });
    expect((await view('tasks')).counts).toMatchObject({
      failing: 1,
      overdue: 1,
      isPartial: false,
    });
    expect(names(await view('tasks', { filter: 'overdue' }))).toEqual(['broken']);
  });

  it('reads no more of the store for 10,000 tasks than for 1,000', async () => {
    async function keysReadByPoll(count) {
      const cluster = createCluster();
      const store = memoryStore({ clock: cluster.clock });
      const { view } = await serve(tenants(count), { cluster, store, enabled: false });
      await view('tasks');
      const read = vi.spyOn(store, 'read');
      expect((await view('tasks')).matches).toBe(count);
      return read.mock.calls.flatMap(([keys]) => keys).length;
    }

    const keys = await keysReadByPoll(1000);
    expect(keys).toBeLessThan(600);
    expect(await keysReadByPoll(10_000)).toBe(keys);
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
    { method: 'Search.reindex', mode: 'debounce', waitMs: 30_000, collapsed: 2 },
  ]);
});
