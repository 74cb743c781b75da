import { rm } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { check, CHECKS } from '../faults/checker/index.js';
import { runsIn } from '../faults/checker/runs.js';
import { ofType, readHistory } from '../faults/history.js';
import type { Child } from '../faults/processes.js';
import { probeQueue } from '../faults/run.js';
import { MANUAL_TASK, RELEASED_JOBS } from '../faults/workload.js';
import { startFleet, type Version } from './fleet.js';

type Fleet = Awaited<ReturnType<typeof startFleet>>;

const PAUSABLE = { name: 'pausable', periodMs: 500, longestMs: 0 };
const workload = {
  tasks: [
    { name: 'steady', periodMs: 3000, longestMs: 0 },
    { name: 'catches-up', periodMs: 1000, longestMs: 0, catchesUp: true },
    { name: 'long', periodMs: 3000, longestMs: 0 },
  ],
  locks: ['lock-a', 'lock-b', MANUAL_TASK],
  jobs: RELEASED_JOBS,
};

it.each(['redis', 'postgres'] as const)(
  'upgrades from 0.1 and rolls back on %s, with no occurrence twice, no overlap and none lost',
  { timeout: 400_000 },
  async (server) => {
    const fleet = await startFleet(server, { ...workload, tasks: [...workload.tasks, PAUSABLE] });
    const released = [await fleet.start('released-app'), await fleet.start('released-app')];

    const upgraded = await deploy(fleet, released, 'app');
    const rolledBack = await deploy(fleet, upgraded, 'released-app');
    // The documented last step of a rollback, since 0.1 never wakes a job that waits in a line.
    await rolledBack[0].command('promote');
    fleet.record({ type: 'healed' });
    for (const replica of rolledBack) await replica.command('stop-producing');
    await Promise.all([probeQueue(rolledBack[0], fleet.directory), everythingRuns(fleet)]);
    await Promise.all(rolledBack.map((replica) => replica.stop('SIGTERM')));

    const history = readHistory(fleet.directory);
    const { violations, figures } = check(history, workload, CHECKS);
    const reports = ofType(history, 'report').filter(({ key }) => key !== PAUSABLE.name);
    const isExpected = ({ key, what }) =>
      what === 'shutting-down' || (what === 'overlap' && ['long', MANUAL_TASK].includes(key));
    const where = `The history is in ${fleet.directory}`;
    expect(Object.values(violations).flat(), where).toEqual([]);
    expect(figures, where).toMatchObject({ overlaps: 0, 'runs that lost their lease': 0 });
    expect(
      reports.filter((report) => !isExpected(report)),
      where,
    ).toEqual([]);
    await rm(fleet.directory, { recursive: true });
  },
);

/** Replaces the replicas one by one, while a run that one of them began goes on throughout. */
async function deploy(fleet: Fleet, outgoing: Child[], version: Version) {
  for (const replica of outgoing) await replica.command('prolong', 'long');
  const { pid } = await fleet.prolongedRun('long');
  const holder = outgoing.find((replica) => replica.pid === pid)!;

  const first = await fleet.start(version);
  await Promise.all([bothContend(fleet, [holder, first]), pauseAcross(fleet, holder, first)]);
  await pauseAcross(fleet, first, holder);
  await bothSee(holder, first);
  await outgoing.find((replica) => replica !== holder)!.stop('SIGTERM');

  const second = await fleet.start(version);
  const stopped = holder.stop('SIGTERM');
  await delay(1000);
  await holder.command('prolong', undefined);
  await stopped;
  await everythingRuns(fleet);
  return [first, second];
}

function everythingRuns(fleet: Fleet) {
  const keys = [...workload.tasks.map(({ name }) => name), ...workload.locks];
  return Promise.all(keys.map((wanted) => fleet.nextRun(({ key }) => key === wanted)));
}

/** Each replica gets each lock, and processes a job that must not overlap. */
function bothContend(fleet: Fleet, replicas: Child[]) {
  const prefixes = [...workload.locks, 'exclusive'];
  const turnsOf = (replica: Child) =>
    prefixes.map((prefix) =>
      fleet.nextRun(({ key, pid }) => pid === replica.pid && key.startsWith(prefix)),
    );
  return Promise.all(replicas.flatMap(turnsOf));
}

async function pauseAcross(fleet: Fleet, pauser: Child, resumer: Child) {
  const { name, periodMs } = PAUSABLE;
  await pauser.command('registry', ['pause', name]);
  const from = Date.now();
  await delay(4 * periodMs);
  expect(await resumer.command('registry', ['get', name])).toMatchObject({ paused: true });
  const to = Date.now();
  await resumer.command('registry', ['resume', name]);
  await fleet.nextRun(({ key }) => key === name);

  const runs = runsIn(readHistory(fleet.directory)).filter(({ key }) => key === name);
  expect(runs.filter(({ scheduledAt }) => scheduledAt! > from && scheduledAt! < to)).toEqual([]);
}

async function bothSee(holder: Child, other: Child) {
  for (const replica of [holder, other]) {
    const rows = await replica.command('registry', ['list']);
    expect(rows.filter(({ storeError }) => storeError)).toEqual([]);
    expect(rows.find(({ name }) => name === 'long').holder).toMatchObject({ pid: holder.pid });
    expect((await replica.command('registry', ['history', 'steady'])).length).toBeGreaterThan(1);
    expect(await replica.command('health')).toEqual({ scheduling: { status: 'up' } });
  }
}
