import type { Runtime } from '../coordination/runtime.js';
import { formatDuration } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type {
  InterruptionCause,
  LockHolder,
  MissCause,
  SkipReason,
  TaskSubject,
} from '../support/event-types.js';
import type { Log } from '../support/log.js';
import { MISS_CAUSES } from '../support/skip-reasons.js';
import type { Cluster } from './cluster.js';
import type { RunResult } from './run/task-context.js';
import type { TaskEvent } from './state/commands.js';
import { type AbandonCause, type OpenRun, runIdOf, type Span } from './state/task-state.js';

/** The task that a report is about. */
export interface Reported {
  readonly key: string;
  readonly title: string;
  readonly subject: TaskSubject;
  readonly log: Log;
  readonly runtime: Pick<Runtime, 'events' | 'report'>;
  readonly cluster: Pick<Cluster, 'leases' | 'session'>;
}

/** The last run that was logged as being in each task's way, so that it is logged once. */
const loggedBlockers = new WeakMap<Reported, string>();

const ABANDON_CAUSES: Readonly<Record<AbandonCause, string>> = {
  died: 'Its process stopped renewing the lock. It was probably killed, ran out of memory or lost the store.',
  released: 'Its lock was released by hand.',
  limit: 'It held the lock for as long as withoutOverlapping() allows.',
};

export function iso(instant: number): string {
  return new Date(instant).toISOString();
}

export function describeHolder(run: OpenRun, now: number): LockHolder {
  return {
    runId: runIdOf(run),
    host: run.host,
    pid: run.pid,
    since: iso(run.startedAt),
    ageMs: Math.max(Math.round(now - run.startedAt), 0),
    expiresAt: iso(run.until),
  };
}

/** Tells the log and the listeners what a stored transition has brought to light. */
export function reportEvent(task: Reported, event: TaskEvent): void {
  if (event.type === 'skipped') reportSkip(task, event.scheduledAt, event.reason, event.blocker);
  if (event.type === 'interrupted') reportInterrupted(task, event.run, event.cause);
  if (event.type === 'replacing') {
    task.cluster.leases.ownedBy(task, event.run.owner)?.giveWayTo(event.scheduledAt);
  }
  if (event.type === 'missed') reportMissed(task, event.span, event.cause);
  if (event.type === 'overdue') reportOverdue(task, event.dueAt);
}

export function reportSkip(
  task: Reported,
  scheduledAt: number,
  reason: SkipReason,
  blocker?: OpenRun,
): RunResult {
  const { title, subject, runtime } = task;
  const holder = blocker && describeHolder(blocker, task.cluster.session.now());
  if (holder && loggedBlockers.get(task) !== holder.runId) {
    loggedBlockers.set(task, holder.runId);
    task.log.warn(
      `Task "${title}" is skipped while its run on ${holder.host} (pid ${holder.pid}) holds the ` +
        `lock, ${formatDuration(holder.ageMs)} so far.`,
    );
  }
  runtime.events.emit('TaskSkipped', () => ({
    ...subject,
    scheduledAt: new Date(scheduledAt),
    reason,
    holder,
  }));
  return { status: 'skipped', reason };
}

export function reportAbandoned({ subject, runtime }: Reported, run: OpenRun): void {
  const { host } = run;
  const runId = runIdOf(run);
  const why = run.isGivenUp ? givenUp(run.interruptions?.length ?? 0) : 'it left no result.';
  const error = new SchedulingError(
    'RUN_ABANDONED',
    `The run for ${iso(run.scheduledAt)} on ${host} (pid ${run.pid}) was abandoned: ` +
      `${why} ${whyAbandoned(run.abandonCause)} It will not be run again.`,
  );
  // The stack would show only how this process noticed, and nothing of the run.
  error.stack = undefined;
  runtime.report(error, { ...subject, runId, source: 'task' });
  const scheduledAt = new Date(run.scheduledAt);
  runtime.events.emit('TaskAbandoned', () => ({ ...subject, runId, scheduledAt, host }));
}

/** Format version 1 stored no cause. */
export function whyAbandoned(cause: AbandonCause | undefined): string {
  return cause ? ABANDON_CAUSES[cause] : 'Its process died, or its lock was taken away.';
}

/** Says of a run that `max` is used up. */
export function givenUp(resumed: number): string {
  return `it was cut short again after ${resumed} ${resumed === 1 ? 'resumption' : 'resumptions'}, which is the "max" of resumable().`;
}

function reportInterrupted(
  { title, subject, runtime, log }: Reported,
  run: OpenRun,
  cause: InterruptionCause,
): void {
  const { host, pid } = run;
  log.warn(
    `The run of "${title}" for ${iso(run.scheduledAt)} on ${host} (pid ${pid}) was cut short ` +
      `(${cause}), and will be resumed.`,
  );
  const scheduledAt = new Date(run.scheduledAt);
  runtime.events.emit('TaskInterrupted', () => ({
    ...subject,
    runId: runIdOf(run),
    scheduledAt,
    host,
    cause,
  }));
}

function reportMissed(
  { title, subject, runtime, log }: Reported,
  { count, from, to }: Span,
  cause: MissCause,
): void {
  log.warn(
    count === 1
      ? `Task "${title}" missed its occurrence at ${iso(to)}: ${MISS_CAUSES[cause]}.`
      : `Task "${title}" missed ${count} occurrences, from ${iso(from)} to ${iso(to)}: ${MISS_CAUSES[cause]}.`,
  );
  runtime.events.emit('TaskMissed', () => ({
    ...subject,
    count,
    from: new Date(from),
    to: new Date(to),
    cause,
  }));
}

function reportOverdue({ title, subject, runtime, log }: Reported, dueAt: number): void {
  log.error(
    `Task "${title}" is overdue: no run has succeeded since one fell due at ${iso(dueAt)}.`,
  );
  runtime.events.emit('TaskOverdue', () => ({ ...subject, dueAt: new Date(dueAt) }));
}
