import type { Fleet } from './fleet.js';
import type { Evidence } from './index.js';
import { label } from './occurrences.js';
import type { TaskPlan } from './plan.js';
import { byKey, groupBy, isScheduled, type Run } from './runs.js';

/** A replica that waits for a lock looks every second, and a backup half a second later. */
const POLL_MS = 1500;
/** A run learns that it is replaced with its next renewal, and looks at its signal every second. */
const NOTICE_MS = 3000;

/** Whatever waits for room is noticed within five seconds by every replica that has some. */
export const longestWaitMsIn = ({ slackMs }: Fleet) => 5000 + 2 * slackMs;

/** Whether nothing but the task's own runs, or a want of room, can have held up its occurrences. */
function isCalm(fleet: Fleet, task: TaskPlan, from: number, to: number): boolean {
  return (
    fleet.isCalm(from, to) &&
    !fleet.mayBePaused(task, from, to) &&
    !fleet.mayHaveRestoredLock(task.name, from, to)
  );
}

export function waitedBesideRoom({ runs, fleet, room }: Evidence) {
  const longestMs = longestWaitMsIn(fleet);
  return runs
    .filter((run) => isScheduled(run) && !run.resumed && run.lateMs! > longestMs)
    .filter(({ key, at, scheduledAt }) => {
      const task = fleet.planOf(key);
      const dueAt = scheduledAt! + (task?.jitterMs ?? 0);
      return task && !task.allows && room.longestChanceMs(key, dueAt, at) > longestMs;
    })
    .map((run) => `${label(run)} waited until ${run.at}, although a replica had room`);
}

/** The latest occurrence that a run was in the way of follows it, if the task queues or it was a backfill's. */
export function queuedInVain({ runs, fleet, room }: Evidence) {
  return [...byKey(runs)].flatMap(([key, ofKey]) => {
    const task = fleet.planOf(key);
    return ofKey.flatMap(({ pid, at, end, backfill }, index) => {
      if (!task || !end || !(task.whenOverlapping ?? backfill)) return [];
      const scheduledAt = end.at - (end.at % task.periodMs);
      const startBy = end.at + POLL_MS + 2 * fleet.slackMs;
      const isOwed = scheduledAt > at && fleet.isWell(pid, at, startBy);
      if (!isOwed || !isCalm(fleet, task, at, startBy)) return [];
      const next = ofKey[index + 1];
      // `waitedBesideRoom` judges when it starts, if it must wait for room as well.
      const isInTime = next?.at <= startBy || !room.isAmple(end.at, startBy);
      const isNext = !next || next.scheduledAt! >= scheduledAt || !isCalm(fleet, task, at, next.at);
      const hasFollowed = isInTime && isNext;
      return hasFollowed ? [] : `${label({ key, scheduledAt })} did not follow the run in its way`;
    });
  });
}

export function neverReplaced({ runs, fleet }: Evidence) {
  return runs
    .filter(isScheduled)
    .filter(({ key, pid, at, heldUntil = 0 }) => {
      const task = fleet.planOf(key);
      if (task?.whenOverlapping !== 'replace') return false;
      const nextAt = at - (at % task.periodMs) + task.periodMs;
      const stopBy = nextAt + NOTICE_MS + 2 * fleet.slackMs;
      return heldUntil > stopBy && fleet.isWell(pid, at, stopBy) && isCalm(fleet, task, at, stopBy);
    })
    .map((run) => `${label(run)} was not told to stop for the next occurrence`);
}

/** Runs by hand and under `LockService` do not wait for room. */
export function exceededCap({ runs, fleet }: Evidence) {
  const capped = runs.filter(({ scheduledAt, stored }) => (scheduledAt ?? stored) !== undefined);
  return [...groupBy(capped, ({ pid }) => pid).values()].flatMap((ofProcess) => {
    let open: Run[] = [];
    return ofProcess.flatMap((run) => {
      open = [...open.filter(({ end }) => (end?.at ?? Infinity) > run.at), run];
      const isOver = open.length > fleet.concurrency;
      return isOver ? `${label(run)} made ${open.length} runs at once on pid ${run.pid}` : [];
    });
  });
}
