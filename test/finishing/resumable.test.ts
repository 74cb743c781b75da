import { describe, expect, it } from 'vitest';
import { decodeState, encodeState } from '../../lib/tasks/state/format.js';
import { boot, times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';

const NOON = '2027-03-01T12:00:00.000Z';
const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

/** Bills twenty customers at noon, ten seconds each. */
function billing(configure = (task) => task.resumable()) {
  const [charged, starts] = [[], []];
  const fleet = createFleet((schedule, { work, number }) => {
    const bill = async (context) => {
      const { checkpoint = 0, saveCheckpoint } = context;
      starts.push({ number, context, checkpoint, at: fleet.cluster.clock.now() });
      for (let customer = checkpoint + 1; customer <= 20; customer++) {
        await work('10s');
        charged.push(customer);
        await saveCheckpoint(customer);
      }
    };
    configure(schedule.call('bill', bill).dailyAt('12:00'));
  });
  const runner = () => fleet.replicas[starts.at(-1).number];
  const survivor = () => fleet.replicas.findLast((replica) => !replica.isDead);
  return { ...fleet, charged, starts, runner, survivor };
}

describe.each([
  ['a resumable run', (task) => task.resumable()],
  ['a resumable run that allows overlap', (task) => task.resumable().allowOverlapping()],
])('%s', (_, configure) => {
  it('goes on from its checkpoint on another replica after a kill', async () => {
    const { cluster, join, kill, charged, starts, runner, survivor } = billing(configure);
    await Promise.all([join(), join()]);
    await cluster.advance('85s');

    kill(runner());
    const interruptions = survivor().heard('TaskInterrupted');
    await cluster.advance('5m');

    const [first, second] = starts.map(({ context }) => context);
    expect(charged).toEqual(upTo(20));
    expect(starts).toMatchObject([{ checkpoint: 0 }, { checkpoint: 5 }]);
    expect([first.resumed, second.resumed]).toEqual([0, 1]);
    expect([second.scheduledAt, second.runId]).toEqual([first.scheduledAt, first.runId]);
    expect(second.fencingToken).toBeGreaterThan(first.fencingToken);
    expect(interruptions).toMatchObject([{ runId: first.runId, cause: 'died' }]);
    expect(survivor().errors).toEqual([]);
    expect(await survivor().registry.history('bill')).toMatchObject([
      { status: 'succeeded', startedAt: NOON, resumed: 1, resumptions: [{ cause: 'died' }] },
    ]);
  });

  it('goes on within five seconds of a graceful stop, and repeats nothing', async () => {
    const { cluster, join, stop, charged, starts, runner } = billing(configure);
    await Promise.all([join(), join()]);
    await cluster.advance('78s');

    const first = runner();
    await stop(first);
    const stoppedAt = cluster.clock.now();
    await cluster.advance('5m');

    expect(charged).toEqual(upTo(20));
    expect(starts[1].at - stoppedAt).toBeLessThan(5000);
    expect(first.errors).toEqual([]);
    expect(cluster.runs()).toMatchObject([{ status: 'succeeded' }]);
  });

  it('is given up, and says so, once max is used up', async () => {
    const fleet = billing((task) => configure(task).resumable({ max: 2 }));
    const { cluster, join, kill, starts, runner, survivor } = fleet;
    for (let count = 0; count < 4; count++) await join();
    await cluster.advance('45s');

    for (let kills = 0; kills < 3; kills++) {
      kill(runner());
      await cluster.advance('1m');
    }

    expect(starts).toHaveLength(3);
    expect(survivor().errors).toMatchObject([{ error: { code: 'RUN_ABANDONED' } }]);
    expect(survivor().errors[0].error.message).toContain('after 2 resumptions');
    expect(await survivor().registry.history('bill')).toMatchObject([
      { status: 'abandoned', resumed: 2, givenUp: true, error: expect.stringContaining('"max"') },
    ]);
  });
});

describe('a resumable run', () => {
  it("outlasts a day with no replica, and does not cost the next day's run", async () => {
    const { cluster, join, kill, charged, starts } = billing();
    const only = await join();
    await cluster.advance('65s');
    kill(only);
    await cluster.advance('1450m');

    await join();
    await cluster.advance('10m');

    expect(charged).toEqual([...upTo(20), ...upTo(20)]);
    expect(starts.map(({ context }) => context.scheduledAt.getUTCDate())).toEqual([1, 1, 2]);
  });

  it('waits out a pause, and shows its checkpoint meanwhile', async () => {
    const { cluster, join, kill, charged, runner, survivor } = billing();
    await Promise.all([join(), join()]);
    await cluster.advance('65s');
    kill(runner());
    const { registry } = survivor();

    await registry.pause('bill');
    await cluster.advance('5m');
    expect(await registry.history('bill')).toMatchObject([
      { status: 'interrupted', checkpoint: 3 },
    ]);
    await registry.resume('bill');
    await cluster.advance('5m');

    expect(charged).toEqual(upTo(20));
  });

  it("rejects a stale start's checkpoint", async () => {
    const { cluster, join, kill, starts, runner, survivor } = billing();
    await Promise.all([join(), join()]);
    await cluster.advance('65s');
    const stale = runner();
    kill(stale);
    await cluster.advance('45s');
    stale.store.faults.isDown = false;

    await expect(starts[0].context.saveCheckpoint(1)).rejects.toMatchObject({ code: 'LOCK_LOST' });

    expect((await survivor().registry.history('bill'))[0].checkpoint).toBeGreaterThan(3);
  });

  it('rides out a short outage, and is resumed after a long one', async () => {
    const { cluster, join, charged, starts } = billing();
    const { store } = await join();
    for (const outage of ['15s', '1m']) {
      await cluster.advance('55s');
      store.faults.isDown = true;
      await cluster.advance(outage);
      store.faults.isDown = false;
    }
    await cluster.advance('5m');

    expect(starts).toHaveLength(2);
    expect([...new Set(charged)]).toEqual(upTo(20));
    expect(cluster.runs()).toMatchObject([{ status: 'succeeded' }]);
  });

  it('is not finished by a handler that returns because its signal aborted', async () => {
    const ends = [];
    const { cluster, join, stop } = createFleet((schedule, { work }) =>
      schedule
        .call('bill', ({ signal }) => work('1m', signal))
        .dailyAt('12:00')
        .resumable()
        .after((_context, { status }) => ends.push(status)),
    );
    const first = await join();
    await cluster.advance('40s');

    await stop(first);
    expect(ends).toEqual([]);
    const { registry } = await join();
    await cluster.advance('2m');

    expect(ends).toEqual(['succeeded']);
    expect(await registry.history('bill')).toMatchObject([
      { resumptions: [{ cause: 'shutdown' }] },
    ]);
  });

  it.each([
    ['fails', (task) => task.before(() => Promise.reject(new Error('no'))), () => {}],
    ['times out', (task) => task.timeout('15s'), () => {}],
    ['is released by hand', () => {}, (registry) => registry.releaseLock('bill')],
  ])('is not resumed if it %s', async (_, configure, act) => {
    const { cluster, join } = billing((task) => configure(task.resumable()));
    const { registry, heard } = await join();
    const started = heard('TaskStarted');
    await cluster.advance('35s');

    await act(registry);
    await cluster.advance('10m');

    expect(times(started)).toEqual(['12:00:00']);
    expect(await registry.history('bill')).toMatchObject([{ status: 'failed' }]);
  });

  it('is resumed if it was started by hand in a process with its timers off', async () => {
    const { cluster, join, kill, charged } = billing((task) => task.yearly().resumable());
    await join();
    const operator = await join({ enabled: false });
    void operator.registry.run('bill');
    await cluster.advance('25s');

    kill(operator);
    await cluster.advance('5m');

    expect(charged).toEqual(upTo(20));
  });

  it('gives a retry the last checkpoint', async () => {
    const seen = [];
    const flaky = async ({ checkpoint, saveCheckpoint }) => {
      await saveCheckpoint({ page: seen.push(checkpoint) });
      throw new Error('again');
    };
    const { registry } = await boot((s) =>
      s.call('t', flaky).daily().resumable().retry({ attempts: 3 }),
    );

    await registry.run('t');

    expect(seen).toEqual([undefined, { page: 1 }, { page: 2 }]);
  });
});

describe('saveCheckpoint', () => {
  const circular = {};
  circular.self = circular;
  const save = async (value, configure = (task) => task.resumable()) => {
    const handler = ({ saveCheckpoint }) => saveCheckpoint(value);
    const { registry } = await boot((s) => configure(s.call('bill', handler).daily()));
    return registry.run('bill');
  };

  it.each([
    ['x'.repeat(40_000), 'has 40002 bytes as JSON, and the most is 32000'],
    [undefined, 'it is undefined'],
    [{ since: new Date() }, '"since" is a Date'],
    [new Map(), 'it is a Map'],
    [[1, NaN], '"1" is NaN'],
    [{ id: 1n }, '"id" is 1n'],
    [{ next() {} }, '"next" is [Function'],
    [circular, 'circular'],
  ])('refuses what is too large or is not JSON (%#)', async (value, message) => {
    const { error } = await save(value);

    expect(error.code).toBe('INVALID_CHECKPOINT');
    expect(error.message).toContain('task "bill"');
    expect(error.message).toContain(message);
  });

  it.each([[null], [0], [''], [false], [{ a: [1, { b: 'é' }], c: undefined }]])(
    'takes %o',
    async (value) => {
      expect(await save(value)).toEqual({ status: 'succeeded' });
    },
  );

  it('is refused in a task that is not resumable', async () => {
    expect((await save(1, () => {})).error.message).toContain('Give it resumable()');
  });
});

it.each([
  [(task) => task.resumable({ max: 0 }), 'resumable() max must be a whole number'],
  [(task) => task.resumable().onEveryServer(), 'cannot work with onEveryServer()'],
  [(task) => task.whenOverlapping('wait'), "must be 'skip', 'queue' or 'replace', not 'wait'"],
  [(task) => task.lease('5ms'), 'lease() must be at least 100ms'],
])('refuses a mistake at boot (%#)', async (configure, message) => {
  const booting = boot((schedule) => configure(schedule.call('bill', () => {}).daily()));

  await expect(booting).rejects.toThrow(message);
});

it('frees the lock of a dead run after the lease of its task', async () => {
  const { cluster, join, kill, starts, runner } = billing((task) => task.resumable().lease('5s'));
  await Promise.all([join(), join()]);
  await cluster.advance('45s');

  kill(runner());
  await cluster.advance('6s');

  expect(starts).toHaveLength(2);
});

it('goes on from its last checkpoint when another replica has put back an older one', async () => {
  const { cluster, join, starts } = billing();
  const { store } = await join({ namespace: 'app' });
  await cluster.advance('85s');
  const key = 'scheduling:app:task:bill';
  const state = decodeState(JSON.parse((await store.read([key])).values[0]));
  const open = state.open.map((run) => ({ ...run, status: 'restored', checkpoint: '1' }) as const);
  const restored = encodeState({ ...state, open, fence: state.fence + 100 });

  await store.write(key, JSON.stringify(restored), 60_000);
  await cluster.advance('1m');

  expect(starts).toMatchObject([{ checkpoint: 0 }, { checkpoint: 6 }]);
});

describe('a run that a shutdown hands over', () => {
  it('uses none of its resumptions, however many replicas stop', async () => {
    const { cluster, join, stop, charged, starts, runner } = billing();
    await join();
    await cluster.advance('45s');

    for (let stops = 0; stops < 6; stops++) {
      await join();
      await stop(runner());
      await cluster.advance('15s');
    }
    await cluster.advance('5m');

    expect(starts).toHaveLength(7);
    expect(charged).toEqual(upTo(20));
  });

  it('goes on within five seconds although the newest replica has died', async () => {
    const { cluster, join, stop, kill, starts, runner } = billing();
    await Promise.all([join(), join()]);
    await cluster.advance('45s');
    const newest = await join();
    await cluster.advance('3s');

    kill(newest);
    await stop(runner());
    await cluster.advance('5s');

    expect(starts).toHaveLength(2);
  });
});
