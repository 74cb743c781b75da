import { requireReadable, StoredRecord } from '../../coordination/stored-record.js';
import { attempt } from '../run/attempt.js';
import { interruptedOccurrence } from '../state/due.js';
import { numbersIn, sizeOf } from '../state/ranges.js';
import type { TaskRecord } from '../task-record.js';
import type { LocalTask, Task } from '../task.js';

// Runs under `onEveryServer()` and `allowOverlapping()` have records of their own, which the
// task's record only lists. Somebody has to look into them to learn that such a run has died.

/** Whether the task's record lists a parallel run that does not execute here. */
export function hasRunsElsewhere({ name, ownRecord, cluster }: LocalTask): boolean {
  const { parallel } = ownRecord.state;
  return parallel !== undefined && sizeOf(parallel) > (cluster.leases.get(name)?.size ?? 0);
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
  // The last state of a former server is not ours to judge, but the leases in it are.
  // Version 1 kept the runs of all servers in the shared record.
  const others = record === ownRecord ? servers : [record, ...servers];
  await Promise.all(others.map((other) => other.applyIfNeeded({ type: 'expire' })));
  const parents = [ownRecord, ...servers];
  const runs = await Promise.all(parents.map((parent) => expireParallelRuns(task, parent)));
  for (const run of runs[0]!) resumeIfInterrupted(task, run);
  const leaseEnds = [...others, ...runs.flat()].flatMap(({ state }) => state.open);
  return leaseEnds.reduce((first, { until }) => Math.min(first, until), Infinity);
}

async function readRecords(task: Task, records: TaskRecord[]): Promise<TaskRecord[]> {
  if (records.length === 0) return records;
  const stored = records.map((record) => record.stored);
  requireReadable(await StoredRecord.readAll(task.cluster.session, stored), stored);
  return records;
}

function resumeIfInterrupted(task: LocalTask, record: TaskRecord): void {
  // A pause is kept in the task's own record.
  const state = { ...record.state, mode: task.record.state.mode };
  const occurrence = interruptedOccurrence(state, task.conditions());
  const slot = occurrence && task.cluster.slots.tryToTake();
  if (!slot) return;
  attempt(task, occurrence, { slot, record }).catch((error) => task.reportStoreError(error));
}

/** Resolves to the records of the runs that other processes are still executing. */
async function expireParallelRuns(task: LocalTask, parent: TaskRecord): Promise<TaskRecord[]> {
  const leases = parent === task.ownRecord ? task.cluster.leases.get(task.name) : undefined;
  const own = new Set([...(leases ?? [])].map(({ holder }) => holder.number));
  const numbers = numbersIn(parent.state.parallel).filter((number) => !own.has(number));
  const runs = await readRecords(
    task,
    numbers.map((number) => task.runRecord(parent, number)),
  );
  await Promise.all(runs.map((run) => run.applyIfNeeded({ type: 'expire' })));
  const gone = numbers.filter((_number, index) => runs[index]!.state.open.length === 0);
  if (gone.length > 0) await parent.apply({ type: 'close', numbers: gone });
  return runs;
}
