import { describe, expect, it } from 'vitest';
import { many, storedFleet } from '../stored/digests.js';
import { createFleet, nothing } from '../support/fleet.js';

const never = () => new Promise(() => {});

describe('a graceful deploy', () => {
  it('gives up no timer, although each replica stops in turn', async () => {
    const fleet = storedFleet({
      handle: async ({ signal }, work) => work('10m', signal),
      configure: (s) => s.resumable({ max: 1 }),
    });
    const old = [await fleet.worker(), await fleet.worker(), await fleet.worker()];
    await old[0].schedules.setMany('digest', many(12, { at: fleet.inAWhile(1000) }));
    await fleet.advance('5s');

    for (const replica of old) {
      await fleet.stop(replica);
      await fleet.advance('5s');
    }
    const { schedules, errors } = await fleet.worker();
    await fleet.advance('11m');

    const { rows } = await schedules.list('digest');
    expect(rows.map(({ lastRun }) => lastRun.status)).toEqual(Array(12).fill('succeeded'));
    expect(Math.max(...fleet.calls.map(({ resumed }) => resumed))).toBeGreaterThan(1);
    expect(errors).toEqual([]);
  });

  it('leaves a run all of its resumptions for crashes', async () => {
    const fleet = createFleet((schedule, { work }) =>
      schedule
        .call('task', ({ signal }) => work('1h', signal))
        .dailyAt('12:00')
        .resumable({ max: 1 }),
    );
    const restart = async (end) => {
      const replica = await fleet.join();
      await fleet.advance('40s');
      await end(replica);
    };

    for (const end of [fleet.stop, fleet.kill, fleet.stop, fleet.kill]) await restart(end);
    const { registry } = await fleet.join();
    await fleet.advance('40s');

    const [run] = await registry.history('task');
    expect(run).toMatchObject({ status: 'abandoned', givenUp: true });
    expect(run.resumptions.map(({ cause }) => cause)).toEqual(['shutdown', 'died', 'shutdown']);
  });
});

describe('code that never settles', () => {
  it('in a filter is reported after a minute, and takes no room from other tasks', async () => {
    const fleet = createFleet((schedule) => {
      schedule.call('stuck', nothing).everySecond().when(never);
      schedule.call('healthy', nothing).everySecond();
    });
    const { errors, registry } = await fleet.join({ concurrency: 1 });

    await fleet.advance('70s');

    expect(fleet.ran('healthy')).toHaveLength(70);
    expect(errors).toHaveLength(10);
    expect(errors[0]).toMatchObject({
      name: 'stuck',
      source: 'filter',
      error: { code: 'TASK_TIMEOUT' },
    });
    expect(await registry.history('stuck')).toMatchObject([{ reason: 'filter-error', count: 10 }]);
  });

  it.each([
    ['the handler', (s) => s.call('stuck', never)],
    ['a handler that has timed out', (s) => s.call('stuck', never).timeout('1s')],
    ['a hook before the run', (s) => s.call('stuck', nothing).before(never)],
    ['a hook after the run', (s) => s.call('stuck', nothing).after(never)],
  ])('in %s gives up its room a minute after its lock', async (_where, stuck) => {
    const fleet = createFleet((schedule) => {
      stuck(schedule).dailyAt('12:00').withoutOverlapping('2m');
      schedule.call('next', nothing).dailyAt('12:01');
    });
    const { errors } = await fleet.join({ concurrency: 1 });

    await fleet.until('12:02:59');
    expect(fleet.ran('next')).toEqual([]);
    await fleet.advance('2s');

    expect(fleet.ran('next')).toEqual(['12:01:00']);
    expect(errors).toMatchObject([{ name: 'stuck' }]);
  });

  it.each([
    ['before', 'failed'],
    ['after', 'succeeded'],
  ])('in a hook %s a run with a timeout is given as long as the run', async (hook, status) => {
    const fleet = createFleet((s) => s.call('task', nothing).hourly().timeout('2m')[hook](never));
    const { registry, codes } = await fleet.join();

    await fleet.until('12:02:01');

    expect(codes()).toEqual(['TASK_TIMEOUT']);
    expect(await registry.get('task')).toMatchObject({ running: false, lastRun: { status } });
  });
});

describe('the backoff of a retry', () => {
  it('leaves its room to the other schedules of its handler', async () => {
    const fleet = storedFleet({
      handle: ({ id }) => id === 'healthy' || Promise.reject(new Error('Down')),
      configure: (s) => s.concurrency(3).retry({ attempts: 2, backoff: '5m' }),
    });
    const { schedules } = await fleet.worker();
    await schedules.setMany('digest', many(3, { at: fleet.inAWhile(0) }));
    await schedules.set('digest', 'healthy', { every: '1s' });

    await fleet.advance('20s');

    expect(fleet.calls.filter(({ id }) => id === 'healthy')).toHaveLength(20);
  });

  it('waits for room before the next attempt', async () => {
    const attempts = [];
    const fleet = createFleet((schedule, { work }) => {
      const fail = () => {
        attempts.push(new Date(fleet.clock.now()).toISOString().slice(11, 19));
        throw new Error('Down');
      };
      schedule.call('retried', fail).dailyAt('12:00').retry({ attempts: 2, backoff: '90s' });
      schedule.call('long', () => work('2m')).dailyAt('12:01');
    });
    await fleet.join({ concurrency: 1 });

    await fleet.cluster.advance('5m');

    expect(attempts).toEqual(['12:00:00', '12:03:00']);
  });
});

it('skips an occurrence for want of room, not for overlap, while an earlier one waits', async () => {
  const fleet = createFleet((schedule, { work }) => {
    schedule.call('long', () => work('3m')).dailyAt('12:00');
    schedule.call('task', nothing).cron('1-2 12 * * *').allowOverlapping();
  });
  await fleet.join({ concurrency: 1 });

  await fleet.until('12:04:00');

  expect(fleet.ran('task')).toEqual(['12:01:00']);
  expect(fleet.cluster.skips()).toMatchObject([{ name: 'task', reason: 'no-room' }]);
});

describe('a run that outlasts fifty later ones', () => {
  function overtaken(first) {
    let count = 0;
    return createFleet((schedule, { work }) =>
      schedule
        .call('task', () => count++ === 0 && first(work))
        .everySecond()
        .allowOverlapping(),
    );
  }
  const succeeded = async ({ registry }) =>
    (await registry.history('task')).filter(({ status }) => status === 'succeeded');

  it('erases none of them from the history when it ends', async () => {
    const fleet = overtaken((work) => work('55500ms'));
    const replica = await fleet.join();

    await fleet.advance('57s');

    expect(await succeeded(replica)).toHaveLength(50);
  });

  it('erases none when it is found dead, and is reported once', async () => {
    const fleet = overtaken(never);
    const [first] = [await fleet.join()];
    await fleet.advance('2s');
    const others = await fleet.joinMany(2);
    await fleet.advance('30s');

    fleet.kill(first);
    await fleet.advance('35700ms');

    expect(await succeeded(others[0])).toHaveLength(50);
    expect(others.flatMap(({ codes }) => codes())).toEqual(['RUN_ABANDONED']);
    expect(await others[0].registry.history('task', { only: 'failed' })).toHaveLength(1);
  });
});
