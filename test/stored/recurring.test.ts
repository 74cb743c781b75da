import { describe, expect, it } from 'vitest';
import { StoredSchedules } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';
import { handling, HOLDS, instants, storedFleet } from './digests.js';

// Every fleet starts on Monday 1 March 2027, at 11:59:30 UTC.

it('runs each tenant in its own zone, once across the replicas, through a clock change', async () => {
  const cluster = createCluster('2027-03-26T12:00:00Z');
  const seen = [];
  const Handler = handling('digest', ({ name, id, data }) => seen.push([name, id, data]));
  const replicas = [];
  while (replicas.length < 3) replicas.push(await boot([Handler], { cluster }));
  const schedules = replicas[0].app.get(StoredSchedules);
  await schedules.set('digest', 'berlin', {
    cron: '0 9 * * *',
    timezone: 'Europe/Berlin',
    data: [1],
  });
  await schedules.set('digest', 7, { cron: '0 9 * * 1-5', timezone: 'Asia/Tokyo' });

  await cluster.advance('3d');

  const runsOf = (id) => instants(cluster.runs('digest').filter((run) => run.id === id));
  expect(runsOf('berlin')).toEqual(['03-27T08:00', '03-28T07:00', '03-29T07:00']);
  expect(runsOf('7')).toEqual(['03-29T00:00']);
  expect(seen.slice(1, 3)).toEqual([
    ['digest', 'berlin', [1]],
    ['digest', '7', undefined],
  ]);
});

it('counts a period from startAt, and stops at endAt or after limit runs', async () => {
  const { cluster, calls, worker } = storedFleet();
  const { schedules } = await worker();
  await schedules.set('digest', 'ends', {
    every: '7m',
    startAt: '2027-03-01 12:03',
    endAt: '2027-03-01 12:17',
  });
  await schedules.set('digest', 'limited', { cron: '*/5 * * * *', limit: 2 });
  await cluster.advance('1m');
  await schedules.run('digest', 'limited');

  await cluster.advance('30m');

  expect(times(calls.filter(({ id }) => id === 'ends'))).toEqual([
    '12:03:00',
    '12:10:00',
    '12:17:00',
  ]);
  expect(times(calls.filter(({ id }) => id === 'limited'))).toEqual([
    '12:00:00',
    '12:00:30',
    '12:05:00',
  ]);
  expect(await schedules.get('digest', 'limited')).toMatchObject({ nextRunAt: null, runs: 2 });
  expect(cluster.missed()).toEqual([]);
});

it('goes on from now when the limit of a finished schedule is raised', async () => {
  const { cluster, calls, worker } = storedFleet();
  const { schedules } = await worker();
  await schedules.set('digest', 'a', { cron: '* * * * *', limit: 1 });
  await cluster.advance('10m');
  await schedules.set('digest', 'a', { cron: '* * * * *', limit: 1 });
  await schedules.set('digest', 'a', { cron: '* * * * *', limit: 2 });

  await cluster.advance('10m');

  expect(times(calls)).toEqual(['12:00:00', '12:10:00']);
  expect(cluster.missed()).toEqual([]);
});

describe('an edit from another process', () => {
  it('lets no occurrence of the old spec start, even one that a worker has found', async () => {
    const { cluster, calls, worker, api } = storedFleet();
    const [far, { schedules }] = [await worker(), await api()];
    await schedules.set('digest', 'a', { cron: '0 12 * * *' });
    await schedules.set('digest', 'b', { cron: '0 12 * * *' });
    await schedules.set('digest', 'c', { cron: '0 12 * * *', data: 'old' });
    await cluster.advance('29s');
    far.store.faults.roundTripMs = 400;
    await cluster.advance('1500ms', { awaitRuns: false });

    await schedules.set('digest', 'a', { cron: '0 13 * * *' });
    await schedules.delete('digest', 'b');
    await schedules.set('digest', 'c', { cron: '0 12 * * *', data: 'new' });
    await cluster.advance('3s', { awaitRuns: false });
    far.store.faults.roundTripMs = 0;
    await cluster.advance('1s', { awaitRuns: false });
    await cluster.advance('61m');

    expect(calls.map(({ id, data }) => [id, data])).toEqual([
      ['c', 'new'],
      ['a', undefined],
    ]);
    expect(times(calls)).toEqual(['12:00:00', '13:00:00']);
  });

  it('does not run again on a day that has had its run', async () => {
    const { cluster, calls, worker } = storedFleet();
    const { schedules } = await worker();
    await schedules.set('digest', 'a', { cron: '0 12 * * *' });
    await cluster.advance('20m');

    await schedules.set('digest', 'a', { cron: '10 12 * * *' });
    await cluster.advance('10m');

    expect(instants(calls)).toEqual(['03-01T12:00']);
  });

  it('writes nothing for the same spec, and keeps a pause and the history for another', async () => {
    const { cluster, worker, api } = storedFleet();
    const [, { schedules, store }] = [await worker(), await api()];
    const spec = { cron: '0 12 * * MON', timezone: 'utc', data: { plan: 'pro' } };
    await schedules.set('digest', 'a', spec);
    await cluster.advance('1m');
    await schedules.pause('digest', 'a');
    const stored = () => store.index.read('scheduling:nestjs-scheduling:stored:digest', ['a']);
    const before = (await stored()).values;

    await schedules.set('digest', 'a', spec);
    expect(before).toEqual([expect.stringContaining('pro')]);
    expect((await stored()).values).toEqual(before);

    await schedules.set('digest', 'a', { cron: '0 15 * * *' });
    expect(await schedules.get('digest', 'a')).toMatchObject({
      paused: true,
      data: null,
      nextRunAt: '2027-03-01T15:00:00.000Z',
      lastRun: { status: 'succeeded' },
    });
  });
});

describe('a schedule that is deleted during its run', () => {
  it('is gone at once, and leaves nothing behind once the run has ended', async () => {
    const { cluster, calls, worker, api } = storedFleet({ handle: (_, work) => work('90s') });
    const [{ errors, logs }, { schedules, store }] = [await worker(), await api()];
    await schedules.set('digest', 'a', { cron: '* * * * *' });
    await cluster.advance('40s');

    expect(await schedules.delete('digest', 'a')).toBe(true);
    expect(await schedules.delete('digest', 'a')).toBe(false);
    expect(await schedules.get('digest', 'a')).toBeUndefined();
    expect(await schedules.count('digest')).toBe(0);
    expect(await schedules.list('digest')).toEqual({ rows: [] });
    await cluster.advance('5m');

    expect(calls).toHaveLength(1);
    expect(cluster.runs()).toMatchObject([{ status: 'succeeded' }]);
    expect(await store.index.count('scheduling:nestjs-scheduling:stored:digest')).toBe(0);
    expect([errors, logs.filter((line) => !line.startsWith('log:'))]).toEqual([[], []]);
  });

  it('does not overlap that run if it is set again', async () => {
    const { cluster, calls, worker, api } = storedFleet({ handle: (_, work) => work('90s') });
    const [, , { schedules }] = [await worker(), await worker(), await api()];
    await schedules.set('digest', 'a', { cron: '* * * * *' });
    await cluster.advance('40s');

    await schedules.delete('digest', 'a');
    await schedules.set('digest', 'a', { cron: '* * * * *' });
    await cluster.advance('2m');

    expect(times(calls)).toEqual(['12:00:00', '12:02:00']);
  });
});

describe('the rules of tasks', () => {
  const everyMinute = { cron: '* * * * *' };

  it('keeps runs of one schedule apart, and not those of two', async () => {
    const { cluster, calls, worker } = storedFleet({ handle: (_, work) => work('90s') });
    const [{ schedules }] = [await worker(), await worker()];
    await schedules.setMany('digest', [
      { id: 'a', ...everyMinute },
      { id: 'b', ...everyMinute },
    ]);

    await cluster.advance('3m');

    expect(times(calls)).toEqual(['12:00:00', '12:00:00', '12:02:00', '12:02:00']);
    expect(
      cluster
        .skips()
        .map(({ id, reason }) => `${id} ${reason}`)
        .sort(),
    ).toEqual(['a overlap', 'b overlap']);
  });

  it.each([
    [
      'allowOverlapping',
      (s) => s.allowOverlapping(),
      ['12:00:00', '12:01:00', '12:02:00'],
      [0, 0, 0],
    ],
    ['queue', (s) => s.whenOverlapping('queue'), ['12:00:00', '12:01:00'], [0, 30]],
    [
      'replace',
      (s) => s.whenOverlapping('replace'),
      ['12:00:00', '12:01:00', '12:02:00'],
      [0, 0, 0],
    ],
  ])('follows %s', async (_mode, configure, started, secondsLate) => {
    const handle = ({ signal }, work) => work('90s', signal);
    const { cluster, calls, worker } = storedFleet({ handle, configure });
    await (await worker()).schedules.set('digest', 'a', everyMinute);

    await cluster.advance('3m');

    expect(times(calls)).toEqual(started);
    expect(calls.map(({ at, scheduledAt }) => Math.round((at - scheduledAt) / 1000))).toEqual(
      secondsLate,
    );
  });

  it('retries, times out, and names the schedule in events, errors and the log', async () => {
    const handle = ({ id, signal }, work) => {
      if (id === 'slow') return work('1h', signal);
      throw new Error('No mail server');
    };
    const configure = (s) => s.timeout('10s').retry({ attempts: 2 }).overdueAfter('20s');
    const { cluster, calls, worker } = storedFleet({ handle, configure });
    const { schedules, errors, logs, heard } = await worker();
    const overdue = heard('TaskOverdue');
    await schedules.set('digest', 'bad\nid', { cron: '0 12 * * *' });
    await schedules.set('digest', 'slow', { cron: '0 12 * * *' });

    await cluster.advance('1m');

    expect(calls.map(({ id }) => id).sort()).toEqual(['bad\nid', 'bad\nid', 'slow']);
    expect(errors).toMatchObject([
      { name: 'digest', id: 'bad\nid', error: { message: 'No mail server' } },
      { name: 'digest', id: 'slow', error: { code: 'TASK_TIMEOUT' } },
    ]);
    expect(overdue.map(({ id }) => id).sort()).toEqual(['bad\nid', 'slow']);
    expect(logs).toContain(`error: Task "digest" for 'bad\\nid' failed: No mail server`);
    expect(logs.filter((line) => line.includes('\n'))).toEqual([]);
    expect(await schedules.get('digest', 'slow')).toMatchObject({
      overdueSince: '2027-03-01T12:00:00.000Z',
      lastRun: { status: 'failed' },
    });
  });

  it('tells filters and hooks which schedule it is', async () => {
    const after = [];
    const configure = (s) => s.when(({ data }) => data.isOn).after(({ id }) => after.push(id));
    const { cluster, worker } = storedFleet({ configure });
    const { schedules } = await worker();
    await schedules.set('digest', 'on', { ...everyMinute, data: { isOn: true } });
    await schedules.set('digest', 'off', { ...everyMinute, data: { isOn: false } });

    await cluster.advance('2m');

    expect(after).toEqual(['on', 'on']);
    expect(await schedules.history('digest', 'off')).toMatchObject([
      { reason: 'filter', count: 2 },
    ]);
  });

  it('gives each run its own copy of the data', async () => {
    const handle = ({ data }) => data.push('changed');
    const { cluster, worker } = storedFleet({ handle });
    const { schedules } = await worker();
    await schedules.set('digest', 'a', { ...everyMinute, data: [] });

    await cluster.advance('2m');

    expect((await schedules.get('digest', 'a')).data).toEqual([]);
  });

  it.each([
    ['starts the latest late, and reports the rest', undefined, ['15:00:00'], 3],
    [
      'catches up in order',
      (s) => s.catchUp('all'),
      ['12:00:00', '13:00:00', '14:00:00', '15:00:00'],
      0,
    ],
    ['reports what is too late', (s) => s.startWithin('5m'), [], 4],
  ])('after downtime %s', async (_what, configure, started, missed) => {
    const { cluster, calls, worker, api } = storedFleet({ configure });
    await (await api()).schedules.set('digest', 'a', { cron: '0 * * * *' });
    await cluster.advance('3h 10m');

    await worker();
    await cluster.advance('1m');

    expect(times(calls)).toEqual(started);
    expect(cluster.missed().reduce((sum, { count }) => sum + count, 0)).toBe(missed);
  });

  it('resumes on another replica from its checkpoint, and abandons a run that is not resumable', async () => {
    const checkpoints = [];
    const handle = async ({ checkpoint, saveCheckpoint }, work) => {
      checkpoints.push(checkpoint);
      await saveCheckpoint('half');
      await work('20s');
    };
    const fleet = storedFleet({ handle, configure: (s) => s.resumable() });
    const { cluster, calls, worker, kill } = fleet;
    const replicas = [await worker(), await worker()];
    await replicas[0].schedules.set('digest', 'a', { cron: '0 12 * * *' });
    await cluster.advance('35s');

    kill(replicas[calls[0].replica]);
    await cluster.advance('2m');

    expect(checkpoints).toEqual([undefined, 'half']);
    const rows = await replicas[calls[1].replica].schedules.history('digest', 'a');
    expect(rows).toMatchObject([{ status: 'succeeded', resumed: 1 }]);
  });

  it('reports a run whose replica died, and does not start it again', async () => {
    const { cluster, calls, worker, kill } = storedFleet({ handle: (_, work) => work('20s') });
    const replicas = [await worker(), await worker()];
    await replicas[0].schedules.set('digest', 'a', { cron: '0 12 * * *' });
    await cluster.advance('35s');
    const survivor = replicas[1 - calls[0].replica];
    const abandoned = survivor.heard('TaskAbandoned');

    kill(replicas[calls[0].replica]);
    await cluster.advance('2m');

    expect(calls).toHaveLength(1);
    expect(abandoned).toMatchObject([{ name: 'digest', id: 'a' }]);
    expect(await survivor.schedules.history('digest', 'a')).toMatchObject([
      { status: 'abandoned' },
    ]);
  });

  it.each(HOLDS)('skips what falls due under %s', async (_what, hold, lift) => {
    const { cluster, calls, worker, api } = storedFleet();
    const [, operator] = [await worker(), await api()];
    await operator.schedules.set('digest', 'a', everyMinute);
    await cluster.advance('29900ms');

    await hold(operator);
    await cluster.advance('150s');
    await lift(operator);
    await cluster.advance('1m');

    expect(times(calls)).toEqual(['12:03:00']);
    expect(cluster.missed()).toEqual([]);
  });

  it('keeps the last ten runs, and starts a new history after a delete', async () => {
    const { cluster, worker } = storedFleet();
    const { schedules } = await worker();
    await schedules.set('digest', 'a', everyMinute);
    await cluster.advance('25m');
    const rows = await schedules.history('digest', 'a');
    expect([rows.length, times(rows)[0]]).toEqual([10, '12:24:00']);

    await schedules.delete('digest', 'a');
    await schedules.set('digest', 'a', everyMinute);

    expect(await schedules.history('digest', 'a')).toEqual([]);
  });
});

it('runs one by hand from a process that lacks the handler', async () => {
  const { cluster, calls, worker, api } = storedFleet();
  const [, { schedules }] = [await worker(), await api()];
  await schedules.set('digest', 'a', { cron: '0 3 * * *', data: 1 });
  await schedules.pause('digest', 'a');

  const result = schedules.run('digest', 'a');
  await cluster.advance('6s');

  expect(await result).toEqual({ status: 'succeeded' });
  expect(calls).toMatchObject([{ id: 'a', data: 1 }]);
  await expect(schedules.run('digest', 'b')).rejects.toMatchObject({
    code: 'UNKNOWN_TASK',
    status: 404,
  });
});

it('runs what is due for a caller that stands in for the timer', async () => {
  const { cluster, calls, worker } = storedFleet({ configure: (s) => s.catchUp('all') });
  const { schedules, registry } = await worker({ enabled: false });
  await schedules.set('digest', 'a', { cron: '* * * * *' });
  await cluster.advance('2m');
  expect(calls).toEqual([]);

  const results = await registry.runDue();

  expect(times(calls)).toEqual(['12:00:00', '12:01:00']);
  expect(results).toEqual(Array(2).fill({ name: 'digest', id: 'a', status: 'succeeded' }));
});
