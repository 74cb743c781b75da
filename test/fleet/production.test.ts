import { Cron } from '@nestjs/schedule';
import { describe, expect, it, onTestFinished } from 'vitest';
import { BullModule } from '@nestjs/bullmq';
import { OnOneServer, Scheduled } from '../../lib/index.js';
import { decorated } from '../cron/support.js';
import { createFleet, nothing, on, task } from '../support/fleet.js';
import { unreliableStore } from '../support/unreliable-store.js';

const PRODUCTION = { environment: 'production' };
const STAGING = { environment: 'staging' };
const minutely = on('* * * * *');
const runners = (fleet) => fleet.starts.map(({ replica }) => replica);

describe('staging beside production, under a default namespace', () => {
  it.each([
    ['a task', () => minutely, {}],
    ['a task with a filter', () => task((t) => t.everyMinute().when(() => true)), {}],
    ['overlapping runs', () => task((t) => t.everyMinute().allowOverlapping()), {}],
    ['a task that catches up', () => task((t) => t.everyMinute().catchUp('all')), {}],
    ['a @Cron', () => [decorated([Cron('* * * * *'), OnOneServer()])], { hasCron: true }],
  ])('leaves %s alone, and says why', async (_kind, tasks, options) => {
    const fleet = createFleet();
    const earlier = await fleet.join(tasks(), { ...STAGING, ...options });
    const production = await fleet.join(tasks(), { environment: ' Production ', ...options });
    const later = await fleet.join(tasks(), { ...STAGING, ...options });
    await fleet.until('12:03:30');

    expect(runners(fleet)).toEqual([1, 1, 1, 1]);
    for (const staging of [earlier, later]) {
      expect(staging.errors).toMatchObject([
        { source: 'cluster', error: { code: 'NAMESPACE_CONFLICT' } },
      ]);
      expect(await staging.health()).toMatchObject({
        status: 'down',
        conflicts: [expect.stringMatching(/"staging".*production.*"namespace"/)],
      });
    }
    expect(production.errors).toEqual([]);
    expect(await production.health()).toEqual({ status: 'up' });
  });

  it('still reports its own overdue tasks', async () => {
    const fleet = createFleet();
    await fleet.join(minutely, PRODUCTION);
    const staging = await fleet.join((schedule) => {
      minutely(schedule);
      schedule.call('seed', () => Promise.reject(new Error('no'))).hourly();
    }, STAGING);
    await fleet.until('12:05:30');

    expect(await staging.health()).toMatchObject({
      conflicts: [expect.any(String)],
      overdue: ['seed'],
    });
  });

  it('leaves a task in a named store alone', async () => {
    const fleet = createFleet();
    const { link } = unreliableStore(fleet.clock);
    const tasks = task((t) => t.everyMinute().useStore('other'));
    await fleet.join(tasks, { ...PRODUCTION, stores: { other: link() } });
    const staging = await fleet.join(tasks, { ...STAGING, stores: { other: link() } });
    await fleet.until('12:01:30');

    expect(runners(fleet)).toEqual([0, 0]);
    expect(staging.codes()).toEqual(['NAMESPACE_CONFLICT']);
  });

  it('does not reschedule, by boot or by add()', async () => {
    const fleet = createFleet();
    const { registry } = await fleet.join(on('*/2 * * * *'), PRODUCTION);
    await fleet.advance('1s');
    await fleet.join(on('1-59/2 * * * *'), STAGING);
    const adding = await fleet.join([], STAGING);
    adding.registry.add(on('* * * * * *'));
    await fleet.until('12:02:30');

    expect(fleet.ran()).toEqual(['12:00:00', '12:02:00']);
    expect(await registry.history('task')).toHaveLength(2);
    expect(adding.codes()).toEqual(['NAMESPACE_CONFLICT']);
  });

  it('starts nothing by hand or through runDue(), here or on production', async () => {
    const fleet = createFleet();
    const production = await fleet.join(minutely, PRODUCTION);
    const staging = await fleet.join(minutely, { ...STAGING, enabled: false });
    const api = await fleet.join([], STAGING);
    await fleet.until('11:59:59');
    fleet.kill(production);
    await fleet.until('12:00:01');

    const skipped = { status: 'skipped', reason: 'environment' };
    expect(await staging.registry.run('task')).toEqual(skipped);
    expect(await staging.registry.runDue()).toMatchObject([skipped]);
    expect(await api.registry.run('task')).toEqual(skipped);
    expect(fleet.ran()).toEqual([]);
  });

  it('runs what production does not have, or would not run', async () => {
    const fleet = createFleet();
    const seed = (schedule) => schedule.call('seed', nothing).everyMinute().environments('staging');
    await fleet.join(seed, PRODUCTION);
    const staging = await fleet.join((schedule) => [seed(schedule), minutely(schedule)], STAGING);
    await fleet.until('12:00:30');

    expect(runners(fleet)).toEqual([1, 1]);
    expect(await staging.health()).toEqual({ status: 'up' });
  });

  it('takes over once production has gone, and gives way again', async () => {
    const fleet = createFleet();
    const production = await fleet.join(minutely, PRODUCTION);
    const staging = await fleet.join(minutely, STAGING);
    await fleet.until('12:00:10');
    await production.close();
    await fleet.until('12:01:59');
    expect(await staging.health()).toEqual({ status: 'up' });
    await fleet.join(minutely, PRODUCTION);
    await fleet.until('12:02:10');

    expect(runners(fleet)).toEqual([0, 1, 2]);
  });

  it.each([
    ['an outage', nothing],
    ['a loss of data', (fleet) => fleet.loseData()],
  ])('takes nothing when it is the first back after %s', async (_case, harm) => {
    const fleet = createFleet();
    const everySecond = on('* * * * * *');
    const production = await fleet.join(everySecond, PRODUCTION);
    const staging = await fleet.join(everySecond, STAGING);
    await fleet.advance('5s');
    fleet.setForAll({ isDown: true });
    await fleet.advance('1m');
    harm(fleet);
    staging.store.faults.isDown = false;
    await fleet.advance('4s');
    production.store.faults.isDown = false;
    await fleet.advance('20s');

    expect(new Set(runners(fleet))).toEqual(new Set([0]));
    expect(fleet.ran().at(-1)).toBe('12:00:59');
  });

  it('shares under an explicit namespace', async () => {
    const fleet = createFleet();
    const tasks = (schedule) => {
      for (let index = 0; index < 20; index++) schedule.call(`t${index}`, nothing).everyMinute();
    };
    await fleet.join(tasks, { ...PRODUCTION, namespace: 'shop' });
    const staging = await fleet.join(tasks, { ...STAGING, namespace: 'shop' });
    await fleet.until('12:00:30');

    expect(fleet.ran()).toHaveLength(20);
    expect(new Set(runners(fleet))).toEqual(new Set([0, 1]));
    expect(staging.errors).toEqual([]);
  });
});

describe('two apps under one default namespace', () => {
  function shop() {
    class CleanupService {
      @Scheduled('* * * * *')
      run() {
        return 'carts';
      }
    }
    return CleanupService;
  }

  function blog() {
    class CleanupService {
      @Scheduled('* * * * *')
      run() {
        return 'drafts';
      }
    }
    return CleanupService;
  }

  async function startFrom(fleet, entry, provider, options = {}) {
    const original = process.argv[1];
    onTestFinished(() => void (process.argv[1] = original));
    process.argv[1] = entry;
    const replica = await fleet.join([provider], { ...PRODUCTION, ...options });
    process.argv[1] = original;
    expect(replica.registry.has('CleanupService.run')).toBe(true);
    await fleet.advance('5s');
    return replica;
  }

  it('are both told that one task name has different code, until one goes', async () => {
    const fleet = createFleet();
    const first = await startFrom(fleet, 'dist/shop/main.js', shop());
    const second = await startFrom(fleet, 'dist/blog/main.js', blog());

    for (const replica of [first, second]) {
      expect(replica.codes()).toEqual(['NAMESPACE_CONFLICT']);
      expect(await replica.health()).toMatchObject({
        status: 'down',
        conflicts: [expect.stringContaining('"CleanupService.run"')],
      });
    }
    await second.close();
    expect(await first.health()).toEqual({ status: 'up' });
  });

  it.each([
    ['new code from the same file', 'dist/shop/main.js', blog, {}],
    ['the same code from another file', 'dist/shop/worker.js', shop, {}],
    ['an explicit namespace', 'dist/blog/main.js', blog, { namespace: 'both' }],
  ])('are not suspected for %s', async (_case, entry, provider, options) => {
    const fleet = createFleet();
    const first = await startFrom(fleet, 'dist/shop/main.js', shop(), options);
    const second = await startFrom(fleet, entry, provider(), options);

    expect([...first.errors, ...second.errors]).toEqual([]);
  });

  it.each([
    ['blue', 'green'],
    ['blue', undefined],
  ])('are told that their BullMQ prefixes are %s and %s', async (...prefixes) => {
    const fleet = createFleet();
    for (const prefix of prefixes) {
      await fleet.join(minutely, { ...PRODUCTION, imports: [BullModule.forRoot({ prefix })] });
    }
    await fleet.advance('5s');

    for (const replica of fleet.replicas) {
      expect(replica.codes()).toEqual(['NAMESPACE_CONFLICT']);
      expect((await replica.health()).conflicts).toEqual([expect.stringContaining('"blue"')]);
    }
  });
});

describe('the controls of staging, under a default namespace', () => {
  const everyMinute = on('* * * * *');

  it.each([
    'pauseAll',
    'resumeAll',
    'enterMaintenance',
    'leaveMaintenance',
    'pause',
    'resume',
    'releaseLock',
    'cancelBackfill',
  ])('refuse %s() while production is live', async (method) => {
    const fleet = createFleet(everyMinute);
    const production = await fleet.join({ environment: 'production' });
    const { registry } = await fleet.join({ environment: 'staging' });

    await expect(registry[method]('task')).rejects.toMatchObject({ code: 'NAMESPACE_CONFLICT' });
    await fleet.advance('1m');
    expect(fleet.ran()).toEqual(['12:00:00']);

    await fleet.stop(production);
    await fleet.advance('5s');
    await registry[method]('task');
  });

  it('pause a task that production does not have', async () => {
    const fleet = createFleet();
    await fleet.join({ environment: 'production' });
    const { registry } = await fleet.join(everyMinute, { environment: 'staging' });

    await registry.pause('task');

    expect(await registry.get('task')).toMatchObject({ paused: true });
  });
});
