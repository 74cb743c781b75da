import { requireReadable, StoredRecord } from '../../coordination/stored-record.js';
import { attempt } from '../run/attempt.js';
import { interruptedOccurrence } from '../state/due.js';
import { numbersIn, sizeOf } from '../state/ranges.js';
import type { Occurrence } from '../state/task-state.js';
import type { TaskRecord } from '../task-record.js';
import type { LocalTask, Task } from '../task.js';
import { firstRunner } from './assignment.js';
import { awaitRoom } from './visit.js';

// Runs under `onEveryServer()` and `allowOverlapping()` have records of their own, which the
// task's record only lists. Somebody has to look into them to learn that such a run has died.

/** Whether the task's record lists a parallel run that does not execute here. */
export function hasRunsElsewhere(task: LocalTask): boolean {
  const { parallel } = task.ownRecord.state;
  return parallel !== undefined && sizeOf(parallel) > task.cluster.leases.of(task).length;
}

/** Reports or resumes those of the listed runs that have died, and resolves to when to look again. */
export async function followUp(task: LocalTask): Promise<number> {
  const { record, ownRecord, cluster } = task;
  if (record !== ownRecord) await task.enlist();
  const live = cluster.replica.view.members.map(({ id }) => id);
  const former = (record.state.servers ?? []).filter((id) => !live.includes(id));
  const servers = await readRecords(
    task,
    former.map((id) => task.serverRecord(id)),
  );
  if (servers.length > 0) await countDowntime(task, servers);
  // The last state of a former server is not ours to judge, but the leases in it are.
  // Version 1 kept the runs of all servers in the shared record.
  const others = record === ownRecord ? servers : [record, ...servers];
  await expireAll(others);
  const parents = [ownRecord, ...servers];
  const runs = await Promise.all(parents.map((parent) => expireParallelRuns(task, parent)));
  for (const run of runs[0]!) {
    resumeIfInterrupted(task, run).catch((error) => task.reportStoreError(error));
  }
  const leaseEnds = [...others, ...runs.flat()].flatMap(({ state }) => state.open);
  return leaseEnds.reduce((first, { until }) => Math.min(first, until), Infinity);
}

/** The oldest server does it for all. A crontab keeps one record from each start to the next. */
async function countDowntime(task: LocalTask, servers: readonly TaskRecord[]): Promise<void> {
  const { cluster, definition, record, ownRecord, startsAfter: through } = task;
  const isOurs = definition.onEveryServer && firstRunner(task)?.id === cluster.replica.id;
  if (!isOurs || cluster.profile.role !== 'scheduler' || through === undefined) return;
  const former = servers.map(({ state }) => state);
  await ownRecord.applyIfNeeded({ type: 'count-downtime', shared: record.state, former, through });
}

async function readRecords(task: Task, records: TaskRecord[]): Promise<TaskRecord[]> {
  if (records.length === 0) return records;
  const stored = records.map((record) => record.stored);
  requireReadable(await StoredRecord.readAll(task.cluster.session, stored), stored);
  return records;
}

async function expireAll(records: readonly TaskRecord[]): Promise<void> {
  await Promise.all(records.map(async (record) => record.applyIfNeeded({ type: 'expire' })));
}

/** The run waits its turn for room, since a process that is always full has none to spare. */
async function resumeIfInterrupted(task: LocalTask, record: TaskRecord): Promise<void> {
  const { slots } = task;
  if (slots.isAwaitedBy(record.stored.key) || !interruptionIn(task, record)) return;
  const slot = slots.tryToTake() ?? (await awaitRoom(task, record.stored.key));
  const occurrence = interruptionIn(task, record);
  if (slot && occurrence) await attempt(task, occurrence, { slot, record });
  else slot?.release();
}

function interruptionIn(task: LocalTask, record: TaskRecord): Occurrence | undefined {
  // A pause is kept in the task's own record.
  const state = { ...record.state, mode: task.record.state.mode };
  return interruptedOccurrence(state, task.conditions());
}

/** Resolves to the records of the runs that other processes are still executing. */
async function expireParallelRuns(task: LocalTask, parent: TaskRecord): Promise<TaskRecord[]> {
  const leases = parent === task.ownRecord ? task.cluster.leases.of(task) : [];
  const own = new Set(leases.map(({ holder }) => holder.number));
  const numbers = numbersIn(parent.state.parallel).filter((number) => !own.has(number));
  const runs = await readRecords(
    task,
    numbers.map((number) => task.runRecord(parent, number)),
  );
  await expireAll(runs);
  const gone = numbers.filter((_number, index) => runs[index]!.state.open.length === 0);
  if (gone.length > 0) await parent.apply({ type: 'close', numbers: gone });
  return runs;
}
