import { SchedulingError } from '../../support/errors.js';
import type { Runtime } from '../runtime.js';
import type { Span } from './backlog.js';
import type { RunStart } from './task-record.js';

export function reportMissed({ log, events }: Runtime, name: string, span: Span): void {
  const { count } = span;
  const [from, to] = [new Date(span.from), new Date(span.to)];
  log.warn(
    count === 1
      ? `Task "${name}" missed its occurrence at ${to.toISOString()}.`
      : `Task "${name}" missed ${count} occurrences, from ${from.toISOString()} to ${to.toISOString()}.`,
  );
  events.emit('TaskMissed', () => ({ name, count, from, to }));
}

export function reportAbandoned({ report, events }: Runtime, name: string, run: RunStart): void {
  const { owner: runId, host } = run;
  const scheduledAt = new Date(run.scheduledAt);
  const error = new SchedulingError(
    'RUN_ABANDONED',
    `The run for ${scheduledAt.toISOString()} on ${host} (pid ${run.pid}) was abandoned: ` +
      `its lease ended without a result. It will not be run again.`,
  );
  report(error, { name, runId, source: 'task' });
  events.emit('TaskAbandoned', () => ({ name, runId, scheduledAt, host }));
}

export function reportOverdue({ log, events }: Runtime, name: string, since: number): void {
  const dueAt = new Date(since);
  log.error(
    `Task "${name}" is overdue: no run has succeeded since one fell due at ${dueAt.toISOString()}.`,
  );
  events.emit('TaskOverdue', () => ({ name, dueAt }));
}
