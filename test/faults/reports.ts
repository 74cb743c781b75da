import type { SchedulingEvents } from '../../lib/index.js';
import type { Fact } from './history.js';
import { keyOf } from './stored-edits.js';

type Report = Extract<Fact, { type: 'report' }>;

/** Passes on what the events say of occurrences that did not run or end well. */
export function watchReports(
  events: SchedulingEvents,
  note: (report: Report, runId?: string) => void,
) {
  const reportOf = (
    subject: { name: string; id?: string },
    what: string,
    from: Date,
    to = from,
    count = 1,
  ): Report => ({
    type: 'report',
    source: 'event',
    key: keyOf(subject),
    what,
    from: +from,
    to: +to,
    count,
  });

  events.on('TaskMissed', (miss) => note(reportOf(miss, 'missed', miss.from, miss.to, miss.count)));
  events.on('TaskFailed', (run) => note(reportOf(run, 'failed', run.scheduledAt)));
  events.on('TaskAbandoned', (run) => note(reportOf(run, 'abandoned', run.scheduledAt), run.runId));
  events.on('TaskSkipped', (skip) => {
    // Every replica but one says this of every occurrence, and it accounts for nothing.
    if (skip.reason !== 'already-claimed') note(reportOf(skip, skip.reason, skip.scheduledAt));
  });
}
