import type { Edit } from './library.js';

/** A rule, an edit to the library that breaks it, and the faults under which a check must notice. */
export interface BrokenRule extends Edit {
  rule: string;
  faults: string[];
  caughtBy: string;
}

export const BROKEN_RULES: BrokenRule[] = [
  {
    rule: 'the schedule that was declared last is in force',
    file: 'tasks/dispatch/assignment.ts',
    from: 'offer.declaredAt >= latest.declaredAt',
    to: 'offer.declaredAt < latest.declaredAt',
    faults: ['deploy'],
    caughtBy: 'the schedule declared last was in force',
  },
  {
    rule: 'a change of schedule loses no run',
    file: 'tasks/state/schedule.ts',
    from: 'const LONGEST_STRETCH = 1.5;',
    to: 'const LONGEST_STRETCH = Infinity;',
    faults: ['deploy'],
    caughtBy: 'no change of schedule lost a run',
  },
  {
    rule: 'late is better than lost',
    file: 'tasks/state/due.ts',
    from: 'const MOST_LATENESS_MS = HOUR;',
    to: 'const MOST_LATENESS_MS = SECOND;',
    faults: ['outage'],
    caughtBy: 'an occurrence that could have run did run',
  },
  {
    rule: 'production keeps its runs',
    file: 'tasks/dispatch/assignment.ts',
    from: "return 'standing-back';",
    to: "return 'preferred';",
    faults: ['restart'],
    caughtBy: 'staging took no run from production',
  },
  {
    rule: 'another replica takes an occurrence within a second',
    file: 'tasks/dispatch/assignment.ts',
    from: 'const BACKUPS = 2;',
    to: 'const BACKUPS = 0;',
    faults: ['kill'],
    caughtBy: 'an occurrence started within a second',
  },
  {
    rule: 'waiters are served in order',
    file: 'coordination/line.ts',
    from: 'ticket.since < since ||',
    to: 'false ||',
    faults: ['restart'],
    caughtBy: 'waiters were served in order',
  },
  {
    rule: 'a holder gives up before its lease can pass on',
    file: 'coordination/lease.ts',
    from: 'const LONGEST_MARGIN_MS = SECOND;',
    to: 'const LONGEST_MARGIN_MS = -60 * SECOND;',
    faults: ['stall', 'cut'],
    caughtBy: 'no overlap without a lost lease and a signal',
  },
];
