import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  DefineSchedule,
  OnOneServer,
  Scheduled,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot } from '../support/app.js';

const nothing = () => {};

/** A provider whose method `Billing.charge` carries `decorators`. */
function billing(...decorators) {
  class Billing {
    async charge() {}
  }
  const descriptor = Object.getOwnPropertyDescriptor(Billing.prototype, 'charge');
  const decorated = Reflect.decorate(decorators, Billing.prototype, 'charge', descriptor);
  Object.defineProperty(Billing.prototype, 'charge', decorated);
  return [Billing];
}

async function bootError(...args) {
  const error = await boot(...args).then(nothing, (thrown) => thrown);
  expect(error?.name).toBe('SchedulingError');
  return error.message;
}

describe('a mistake in a schedule fails the boot with the name and the value', () => {
  it.each([
    [(s) => s.cron('61 * * * *'), '61'],
    [(s) => s.cron('every day'), 'every day'],
    [(s) => s.cron('0 0 31 2 *'), 'never due'],
    [(s) => s.onOneServer(), 'frequency'],
    [(s) => s.daily().timezone('Europe/Berln'), 'Europe/Berlin'],
    [(s) => s.dailyAt('25:00'), '25:00'],
    [(s) => s.every(90), "'90s'"],
    [(s) => s.daily().withoutOverlapping(10), "'10m'"],
    [(s) => s.daily().timeout('soon'), 'soon'],
    [(s) => s.daily().retry({ attempts: 0 }), 'whole number'],
    [(s) => s.daily().retry({ atempts: 2 }), 'Did you mean "attempts"?'],
    [(s) => s.daily().catchUp('some'), "'some'"],
    [(s) => s.daily().catchUp('all').onEveryServer(), 'onEveryServer()'],
    [(s) => s.daily().useStore('redis'), 'no store named "redis"'],
    [(s) => s.daily().when('yes'), "'yes'"],
    [(s) => s.daily().environments(), 'at least one'],
    [(s) => s.daily().name('two\nlines'), 'one line'],
    [async (s) => s.daily(), 'async'],
  ])('%s', async (configure, expected) => {
    const decorated = await bootError(billing(Scheduled(configure)));

    expect(decorated).toContain('Task "Billing.charge"');
    expect(decorated).toContain(expected);
  });

  it('uses the final name of a task that is named later in its chain', async () => {
    const tasks = (schedule) => schedule.call('draft', nothing).dailyAt('25:00').name('final');

    expect(await bootError(tasks)).toContain('Task "final"');
  });

  it('names both owners of a name', async () => {
    class Reports {
      @Scheduled('0 0 * * *', { name: 'nightly' })
      send() {}
    }
    const providers = [Reports, ...billing(Scheduled('0 0 * * *', { name: ' nightly ' }))];

    expect(await bootError(providers)).toMatch(/Reports.send and Billing.charge .* "nightly"/);
  });

  it('refuses a change to a task that is already scheduled', async () => {
    let task;
    await boot((schedule) => void (task = schedule.call('late', nothing).daily()));

    expect(() => task.hourly()).toThrow('already scheduled');
  });
});

describe('a misused decorator fails the boot', () => {
  const daily = Scheduled('0 0 * * *');

  it.each([
    [[Scheduled(undefined)], 'not undefined'],
    [[Scheduled('0 0 * * *', { timeZone: 'UTC' })], 'Did you mean "timezone"?'],
    [[OnOneServer()], 'has no effect without @Scheduled'],
    [[daily, DebounceFor('1s')], '@DebounceFor'],
    [[ShouldBeUniqueUntilProcessing(), daily], '@ShouldBeUniqueUntilProcessing'],
    [[daily, WithoutOverlapping({ expiresAt: 60 })], "'60s'"],
    [[daily, WithoutOverlapping({ job: 'x' })], 'no option "job"'],
    [[Scheduled((s) => s.daily().allowOverlapping()), WithoutOverlapping()], 'contradicts'],
    [[Scheduled((s) => s.daily().onEveryServer()), OnOneServer()], 'contradicts'],
    [[daily, DefineSchedule()], '@DefineSchedule'],
  ])('case %#', async (decorators, expected) => {
    const message = await bootError(billing(...decorators));

    expect(message).toContain('Billing.charge');
    expect(message).toContain(expected);
  });

  it('on a static method, a property or a class', async () => {
    class Static {
      @daily static charge() {}
    }
    class Property {
      @daily charge = nothing;
    }
    @daily
    class Whole {}

    expect(await bootError([Static])).toContain('@Scheduled on Static.charge has no effect');
    expect(await bootError([Property])).toContain('@Scheduled on Property.charge has no effect');
    expect(await bootError([Whole])).toContain('@Scheduled on Whole has no effect');
  });
});

describe('a mistake in the options fails the boot', () => {
  it.each([
    [{ timeZone: 'UTC' }, 'Did you mean "timezone"?'],
    [{ timezone: 'Mars/Olympus' }, 'Mars/Olympus'],
    [{ lease: 30 }, "'30s'"],
    [{ lease: '5ms' }, 'at least 100ms'],
    [{ shutdownTimeout: '25' }, "'25s'"],
    [{ enabled: 'maybe' }, 'true or false'],
    [{ namespace: ' ' }, 'namespace'],
    [{ onError: 'log' }, 'a function'],
    [{ stores: { other: {} } }, '"stores.other" is not a store'],
  ])('%o', async (options, expected) => {
    expect(await bootError([], options)).toContain(expected);
  });

  it('without printing a URL given as the store', async () => {
    const message = await bootError([], { store: 'redis://:hunter2@127.0.0.1' });

    expect(message).toContain('redisStore(url)');
    expect(message).not.toContain('hunter2');
  });
});

describe('durations as people type them', () => {
  it.each([' 90s ', '90S', '90 seconds', '1.5m', '1m30s', '1 min 30 sec'])('%o', async (period) => {
    const { registry } = await boot((schedule) => schedule.call('tick', nothing).every(period));

    expect(registry.nextRuns('tick', { from: new Date(0), count: 1 })).toEqual([new Date(90_000)]);
  });
});
