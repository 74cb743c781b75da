import type { Edit } from './library.js';
import type { Story } from './simulate.js';

/** A rule, an edit to the library that breaks it, and a story in which a check must notice. */
export interface BrokenRule extends Edit {
  rule: string;
  story: Partial<Story>;
  caughtBy: string;
}

export const BROKEN_RULES: BrokenRule[] = [
  {
    rule: 'the schedule that was declared last is in force',
    file: 'tasks/dispatch/assignment.ts',
    from: 'offer.declaredAt >= latest.declaredAt',
    to: 'offer.declaredAt < latest.declaredAt',
    story: { faults: ['deploy'], tasks: ['rare'] },
    caughtBy: 'the schedule declared last was in force',
  },
  {
    rule: 'a change of schedule loses no run',
    file: 'tasks/state/schedule.ts',
    from: 'const LONGEST_STRETCH = 1.5;',
    to: 'const LONGEST_STRETCH = Infinity;',
    story: { faults: ['deploy'], tasks: ['rare'] },
    caughtBy: 'no change of schedule lost a run',
  },
  {
    rule: 'late is better than lost',
    file: 'tasks/state/due.ts',
    from: 'const MOST_LATENESS_MS = HOUR;',
    to: 'const MOST_LATENESS_MS = SECOND;',
    story: {
      faults: ['outage'],
      tasks: ['minutely', 'backfilled-resumable'],
      longestGapMs: 40_000,
      calmMs: 60_000,
    },
    caughtBy: 'an occurrence that could have run did run',
  },
  {
    rule: 'production keeps its runs',
    file: 'tasks/dispatch/assignment.ts',
    from: "return 'standing-back';",
    to: "return 'preferred';",
    story: { faults: ['restart'], tasks: ['busy'] },
    caughtBy: 'staging took no run from production',
  },
  {
    rule: 'another replica takes an occurrence within a second',
    file: 'tasks/dispatch/assignment.ts',
    from: 'const BACKUPS = 2;',
    to: 'const BACKUPS = 0;',
    story: { faults: ['kill'], tasks: ['brief', 'jittered'], calmMs: 60_000 },
    caughtBy: 'an occurrence started within a second',
  },
  {
    rule: 'waiters are served in order',
    file: 'coordination/line.ts',
    from: 'ticket.since < since ||',
    to: 'false ||',
    story: { faults: ['restart'], tasks: ['rare'], takesLocks: true },
    caughtBy: 'waiters were served in order',
  },
  {
    rule: 'a holder gives up before its lease can pass on',
    file: 'coordination/lease.ts',
    from: 'const LONGEST_MARGIN_MS = SECOND;',
    to: 'const LONGEST_MARGIN_MS = -60 * SECOND;',
    story: { faults: ['stall', 'cut'], tasks: ['outlasts-lease', 'short-lease'] },
    caughtBy: 'no overlap without a lost lease and a signal',
  },
  {
    rule: 'a resumable run outlives its process',
    file: 'tasks/state/runs.ts',
    from: "cutShort(draft, run, 'died');",
    to: 'abandon(draft, run);',
    story: { faults: ['kill-all'], tasks: ['resumable'] },
    caughtBy: 'every resumable run finished or was given up',
  },
  {
    rule: 'a run is given up only when its resumptions are used up',
    file: 'tasks/state/runs.ts',
    from: 'if (!mayResume(run, cause)) {',
    to: 'if (true) {',
    story: { faults: ['kill-all'], tasks: ['resumable'] },
    caughtBy: 'no run was given up with a resumption left',
  },
  {
    rule: 'a renewal keeps the checkpoint',
    file: 'tasks/run/run-lease.ts',
    from: 'if (await this.renew()) return;',
    to: 'if (await this.renew().finally(() => (this.checkpoint = undefined))) return;',
    story: { faults: ['kill-all'], tasks: ['resumable'] },
    caughtBy: 'no checkpoint went backwards',
  },
  {
    rule: 'shutdown hands a resumable run over',
    file: 'tasks/run/run-lease.ts',
    from: 'await this.record.apply(command)',
    to: "command.type === 'interrupt' ? this.record : await this.record.apply(command)",
    story: {
      faults: ['restart'],
      tasks: ['resumable', 'resumable-parallel'],
      options: { leaseMs: 30_000 },
    },
    caughtBy: 'a run that was cut short went on within five seconds',
  },
  {
    rule: 'a blocked event loop keeps its locks',
    file: 'coordination/stall/stalls.ts',
    from: 'if (extendedTo > now) return extendedTo;',
    to: 'if (extendedTo > now) return 0;',
    story: {
      faults: ['blocked-loop'],
      tasks: ['short-lease'],
      options: { maxStallMs: 600_000, leaseMs: 3000 },
    },
    caughtBy: 'a blocked loop lost no lock and caused no overlap',
  },
  {
    rule: 'a backfill runs all of its range',
    file: 'tasks/state/backfills.ts',
    from: 'taken: taken + 1,',
    to: 'taken: taken + 2,',
    story: { faults: ['restart'], tasks: ['backfilled'], calmMs: 40_000 },
    caughtBy: 'every backfilled occurrence started',
  },
  {
    rule: 'an occurrence waits for room',
    file: 'tasks/state/claims.ts',
    from: "enqueue(draft, { scheduledAt: at, waitsFor: 'room' })",
    to: "skipForGood(draft, at, 'overlap')",
    story: {
      faults: ['restart'],
      tasks: ['replaces', 'queues', 'jittered'],
      options: { concurrency: 1 },
    },
    caughtBy: 'no occurrence was lost for waiting under a cap',
  },
  {
    rule: 'an overlapping occurrence is queued',
    file: 'tasks/state/claims.ts',
    from: "whenOverlapping === 'skip' && !givesWay",
    to: '!givesWay',
    story: { faults: ['restart'], tasks: ['queues'] },
    caughtBy: 'a queued occurrence followed the run in its way',
  },
  {
    rule: 'a newer occurrence replaces the run',
    file: 'tasks/state/claims.ts',
    from: "whenOverlapping !== 'replace' ||",
    to: 'true ||',
    story: { faults: ['restart'], tasks: ['replaces'] },
    caughtBy: 'a run that was replaced was told to stop',
  },
  {
    rule: 'no more run at once than the limit',
    file: 'coordination/limits/slots.ts',
    from: 'index < size;',
    to: 'index <= size;',
    story: { faults: ['restart'], tasks: ['rare'], meetsLimits: true },
    caughtBy: 'no more ran at once than a limit allows',
  },
  {
    rule: 'no more start than the rate allows',
    file: 'coordination/limits/rate-record.ts',
    from: 'at + this.perMs > now',
    to: 'at + this.perMs / 2 > now',
    story: { faults: ['restart'], tasks: ['rare'], meetsLimits: true },
    caughtBy: 'no more started than a rate allows',
  },
];
