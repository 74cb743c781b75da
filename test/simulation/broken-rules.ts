import { ofType } from '../faults/history.js';
import type { Deployment } from './deployment.js';
import { FAULTS } from './faults.js';
import type { Edit } from './library.js';
import type { Story } from './simulate.js';

/** A rule, an edit to the library that breaks it, and a story in which a check must notice. */
export interface BrokenRule extends Edit {
  rule: string;
  story: Partial<Story>;
  caughtBy: string;
}

/**
 * A small fleet and a short time, with only what the rule needs. That is too short for every task
 * to run again after the last fault, so only the rule's own check applies.
 */
export function storyOf({ story }: BrokenRule): Partial<Story> {
  return {
    faultsMs: 100_000,
    longestGapMs: 20_000,
    calmMs: 10_000,
    takesLocks: false,
    meetsLimits: false,
    ...story,
    options: { concurrency: Infinity, maxStallMs: 0, electsLeader: false, ...story.options },
    layout: { replicas: 3, hasStaging: false, ...story.layout },
  };
}

/** Cuts off the process of a run that the backups have seen, and has the store lose its data. */
async function loseDataUnderRuns(deployment: Deployment): Promise<void> {
  const { world } = deployment;
  const latest = () =>
    ofType(world.history, 'start').findLast(({ key }) => key === 'outlasts-lease');
  for (let round = 0; round < 8; round++) {
    const before = latest();
    for (let waits = 0; waits < 30 && latest() === before; waits++) await world.sleep(1000);
    await world.sleep(1000);
    const holder = deployment.all.find(({ process }) => process.pid === latest()?.pid);
    if (holder) FAULTS.cut(deployment, holder, 14_000);
    await world.loseData();
    await world.sleep(35_000);
  }
}

const STORED = {
  faults: ['restart'],
  faultsMs: 60_000,
  longestGapMs: 60_000,
  tasks: ['rare'],
  options: { storesSchedules: true },
};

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
    story: {
      faults: ['restart'],
      tasks: ['busy', 'brief', 'jittered'],
      layout: { hasStaging: true, replicas: 1 },
    },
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
    story: { faults: ['restart'], tasks: ['queues'], options: { concurrency: 3 } },
    caughtBy: 'a queued occurrence followed the run in its way',
  },
  {
    rule: 'a newer occurrence replaces the run',
    file: 'tasks/state/claims.ts',
    from: "whenOverlapping !== 'replace' ||",
    to: 'true ||',
    story: { faults: ['restart'], tasks: ['replaces'], options: { concurrency: 3 } },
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
  {
    rule: 'a wait ends on time',
    file: 'coordination/gate.ts',
    from: 'arrivedAt + waitMs -',
    to: 'arrivedAt + waitMs + 200 -',
    story: {
      faults: ['restart'],
      tasks: ['rare'],
      takesLocks: true,
      layout: { distancesMs: [25] },
    },
    caughtBy: 'a waiter got its turn or its whole wait',
  },
  {
    rule: 'a backfill runs under a cap',
    file: 'tasks/run/attempt.ts',
    from: '  workload.begin(work);',
    to: "if (occurrence.source === 'backfill' && task.slots.limit < Infinity) return; workload.begin(work);",
    story: {
      faults: ['restart'],
      longestGapMs: 100_000,
      calmMs: 40_000,
      tasks: ['backfilled-resumable'],
      options: { concurrency: 3 },
    },
    caughtBy: 'a backfill went on whenever it could',
  },
  {
    rule: 'what waits for room starts when there is some',
    file: 'tasks/state/claims.ts',
    from: '  draft.owe(state.queued.scheduledAt);',
    to: 'if (draft.now < state.queued.scheduledAt + 20_000) return; draft.owe(state.queued.scheduledAt);',
    story: {
      faults: ['restart'],
      longestGapMs: 100_000,
      tasks: ['short-lease', 'jittered'],
      options: { concurrency: 1 },
      layout: { replicas: 1 },
    },
    caughtBy: 'what waited for room started once there was some',
  },
  {
    rule: 'replicas put a lock back after a loss of data',
    file: 'tasks/state/repair.ts',
    from: '{ ...known, open,',
    to: '{ ...known, open: [],',
    story: {
      script: loseDataUnderRuns,
      faultsMs: 0,
      tasks: ['outlasts-lease'],
      options: { leaseMs: 30_000 },
    },
    caughtBy: 'no overlap without a lost lease and a signal',
  },
  {
    rule: 'a task catches up',
    file: 'tasks/state/due.ts',
    from: 'now - rules.catchUpMs',
    to: 'now - 5000',
    story: { faults: ['outage'], tasks: ['catches-up'], calmMs: 30_000 },
    caughtBy: 'a task that catches up missed nothing',
  },
  {
    rule: 'a shutdown uses no resumption',
    file: 'tasks/state/task-state.ts',
    from: "return cause === 'shutdown' || resumptionsUsedBy(run) < maxResumes;",
    to: 'return interruptions.length < maxResumes;',
    story: { faults: ['deploy'], longestGapMs: 10_000, tasks: ['resumable-once'] },
    caughtBy: 'no run was given up with a resumption left',
  },
  {
    rule: 'a leader steps down before another can be elected',
    file: 'coordination/lease.ts',
    from: 'const LONGEST_MARGIN_MS = SECOND;',
    to: 'const LONGEST_MARGIN_MS = -60 * SECOND;',
    story: {
      faults: ['cut'],
      longestGapMs: 10_000,
      tasks: ['rare'],
      options: { electsLeader: true, leaseMs: 3000 },
    },
    caughtBy: 'two never led at once with live signals',
  },
  {
    rule: 'a leader is replaced within a second',
    file: 'coordination/candidate.ts',
    from: 'const POLL_MS = SECOND;',
    to: 'const POLL_MS = 10 * SECOND;',
    story: { faults: ['restart'], tasks: ['rare'], options: { electsLeader: true } },
    caughtBy: 'a replica led whenever one could',
  },
  {
    rule: 'a deleted schedule is not claimed',
    file: 'tasks/stored/stored-task.ts',
    from: '{ next: deleted(state), result: true }',
    to: '{ result: true }',
    story: STORED,
    caughtBy: 'no stored schedule ran an older version',
  },
  {
    rule: 'an edit counts from now',
    file: 'tasks/stored/edits.ts',
    from: 'earlier: undefined, countsAfter: countingStart(spec, now) }',
    to: 'earlier: undefined, countsAfter: now - 5000 }',
    story: STORED,
    caughtBy: 'no stored schedule ran an older version',
  },
  {
    rule: 'a timer does not run again for the same instant',
    file: 'tasks/stored/edits.ts',
    from: 'startAt, endAt, limit, data };\n  const queued',
    to: 'startAt, endAt, limit, data, claimed: 0, accounted: 0 };\n  const queued',
    story: STORED,
    caughtBy: 'no stored occurrence started twice or early',
  },
  {
    rule: 'the index finds a run whose replica has died',
    file: 'tasks/stored/stored-state.ts',
    from: 'Math.min(nextCheckAt(state, conditions), NEVER)',
    to: 'NEVER',
    story: { ...STORED, faults: ['kill-all'], longestGapMs: 15_000, calmMs: 50_000 },
    caughtBy: 'no stored schedule or timer was lost',
  },
  {
    rule: 'every occurrence of a stored schedule runs',
    file: 'tasks/stored/handler.ts',
    from: "{ ...action, kind: 'stored',",
    to: "{ ...action, perform: (run) => (run.context.id.startsWith('tenant') && (run.context.scheduledAt / 1000) & 1 ? undefined : action.perform(run)), kind: 'stored',",
    story: STORED,
    caughtBy: 'no stored occurrence vanished unreported',
  },
  {
    rule: 'no occurrence of a stored schedule is skipped without cause',
    file: 'tasks/stored/stored-state.ts',
    from: "    case 'claim':",
    to: "case 'claim': if (!isTimer(state) && (command.occurrence.scheduledAt / 1000) & 1) return { ...command, type: 'decline', reason: 'filter' };",
    story: STORED,
    caughtBy: 'a stored occurrence that could have run did, within a second',
  },
];
