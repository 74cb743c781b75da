import { DETECTION_MS, type Fleet } from './fleet.js';
import { label, steps } from './occurrences.js';
import type { TaskPlan, Workload } from './plan.js';
import type { Room } from './room.js';
import { byKey, isScheduled, type Run } from './runs.js';

/** An occurrence that nothing kept from running. */
export interface Duty {
  key: string;
  scheduledAt: number;
  /** `in the end` if the replicas were in trouble at first, and `given room` under a cap on runs. */
  when: 'at once' | 'in the end' | 'given room';
  startBy: number;
  run: Run | undefined;
}

/** So many replicas can fail unnoticed without delaying a run. */
export const BACKUPS = 2;
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

/** How long after it is due an occurrence has started, on its preferred replica or on a backup. */
export const promptMsIn = ({ roundTripMs }: Fleet) => 1000 + 4 * roundTripMs;

const latenessOf = (periodMs: number) =>
  Math.min(Math.max(periodMs / 2, MINUTE), Math.max(HOUR, periodMs / 24));

/** What was bound to start, from each task's first run on. */
export function dutiesIn(fleet: Fleet, room: Room, runs: Run[], { tasks }: Workload): Duty[] {
  const runsOf = byKey(runs.filter(isScheduled));
  return tasks.flatMap((task) => {
    const inOrder = (runsOf.get(task.name) ?? []).sort((a, b) => a.scheduledAt! - b.scheduledAt!);
    let index = 0;
    const instants = steps(inOrder[0]?.scheduledAt as number, fleet.endAt, task.periodMs);
    return instants.flatMap((scheduledAt) => {
      while (index < inOrder.length && inOrder[index].scheduledAt! < scheduledAt) index++;
      const next: Run | undefined = inOrder[index];
      const run = next?.scheduledAt === scheduledAt ? next : undefined;
      const duty = dutyAt(fleet, room, task, scheduledAt, next);
      return duty ? { key: task.name, scheduledAt, run, ...duty } : [];
    });
  });
}

/** `next` is the run for this occurrence or, failing that, for the first one after it. */
function dutyAt(fleet: Fleet, room: Room, task: TaskPlan, at: number, next: Run | undefined) {
  const { periodMs, jitterMs = 0 } = task;
  const promptMs = promptMsIn(fleet);
  const isFree = (to: number) =>
    !fleet.mayBePaused(task, at, to) &&
    !fleet.mayHaveRestoredLock(task.name, at, to) &&
    !fleet.mayBeLocked(task.name, at, to);
  const able = (from: number, to: number) =>
    fleet
      .wellSchedulers(from, to)
      .filter(({ pid }) => (task.onlyOn ?? pid) === pid && (task.allows?.(pid, at) ?? true));
  const isServed = (from: number, to: number) =>
    able(from, to).length > 0 &&
    (task.onlyOn !== undefined || fleet.unwellSchedulers(from, to).length <= BACKUPS);

  const startBy = at + jitterMs + promptMs;
  const lastChance = at + Math.min(periodMs, latenessOf(periodMs));
  if (!isFree(startBy)) return undefined;
  if (!room.isAmple(at - promptMs, startBy)) {
    const isBound = next && isServed(at, startBy) && isFree(next.at);
    return isBound ? ({ when: 'given room', startBy: Infinity } as const) : undefined;
  }
  // A task that catches up first works off its backlog, of which there is none after a calm period.
  const hasBacklog = task.catchesUp && !fleet.isCalm(at - periodMs, at);
  if (!hasBacklog && isServed(at, startBy)) return { when: 'at once', startBy } as const;

  const hasLastChance =
    (lastChance - promptMs >= at + jitterMs && isServed(lastChance - promptMs, lastChance)) ||
    (lastChance - DETECTION_MS >= at && able(lastChance - DETECTION_MS, lastChance).length > 0);
  const isBound =
    hasLastChance && !task.allows && isFree(lastChance) && room.isAmple(at, lastChance);
  return isBound ? ({ when: 'in the end', startBy: Infinity } as const) : undefined;
}

export function neverStarted({ duties }: { duties: Duty[] }) {
  return duties
    .filter(({ run, when }) => !run && when !== 'given room')
    .map((duty) => `${label(duty)} was bound to start ${duty.when}, and never did`);
}

export function lostForWaiting({ duties }: { duties: Duty[] }) {
  return duties
    .filter(({ run, when }) => !run && when === 'given room')
    .map((duty) => `${label(duty)} had only room to wait for, and never started`);
}

export function startedLate({ duties }: { duties: Duty[] }) {
  return duties
    .filter(({ run, startBy }) => run && run.at > startBy)
    .map((duty) => `${label(duty)} started ${duty.run!.at - duty.scheduledAt} ms late`);
}
