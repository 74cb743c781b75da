import { type Entry, ofType } from '../history.js';
import { backfilledInPart, backfilledOutOfOrder, backfillStalled } from './backfills.js';
import {
  callsIn,
  type Call,
  ignoredRequests,
  passedOver,
  starvedHolders,
  waitedWrongly,
} from './calls.js';
import {
  lostToBlockedLoop,
  outlivedLoss,
  overlappedItself,
  overlappedUnsignalled,
  startedOnLostLease,
  stuckLocks,
  tokensFell,
} from './exclusion.js';
import { figuresOf } from './figures.js';
import { Fleet } from './fleet.js';
import {
  type Dispatch,
  dispatchesIn,
  lostJobs,
  lostLastPayloads,
  queuedTwice,
  ranOutOfOrder,
  strandedJobs,
  stuckClaims,
} from './jobs.js';
import { ledTogether, leftLeaderless } from './leaders.js';
import { exceededLimit, exceededRate, exceededRateInTrouble, passedEarlierJob } from './limits.js';
import {
  diedUnreported,
  missedDespiteCatchUp,
  type Occurrence,
  occurrencesIn,
  reportedFalsely,
  startedEarly,
  startedTwice,
  vanished,
} from './occurrences.js';
import type { Workload } from './plan.js';
import { type Duty, dutiesIn, lostForWaiting, neverStarted, startedLate } from './progress.js';
import {
  followedOldSchedule,
  ranWhilePaused,
  robbedProduction,
  stretchedWaits,
} from './replicas.js';
import {
  checkpointsFell,
  gaveUpEarly,
  leftUnfinished,
  resumedLate,
  resumedWrongly,
} from './resumptions.js';
import { Room } from './room.js';
import { type Run, runsIn } from './runs.js';
import {
  missedBeforeEdit,
  ranOldVersion,
  storedFigures,
  storedLeftUndone,
  storedNotOnTime,
  storedStartedWrongly,
  storedVanished,
  type Version,
  versionsIn,
} from './stored.js';
import { exceededCap, neverReplaced, queuedInVain, waitedBesideRoom } from './waiting.js';

export interface Evidence {
  workload: Workload;
  history: Entry[];
  runs: Run[];
  occurrences: Occurrence[];
  dispatches: Dispatch[];
  fleet: Fleet;
  room: Room;
  versions: Map<string, Version[]>;
  duties: Duty[];
  calls: Call[];
}

export interface Verdict {
  /** What each check found wrong. */
  violations: Record<string, string[]>;
  figures: Record<string, number>;
  /** Whether some task or lock has yet to run again after the last fault, or some work to finish. */
  isRecovering: boolean;
}

type Checks = Record<string, (evidence: Evidence) => string[]>;

/** What must hold even if a real server loses its data, and with it the queue, at times unknown. */
export const CHECKS_WITHOUT_DATA = {
  'no occurrence started twice': startedTwice,
  'no occurrence started early': startedEarly,
  'fencing tokens rose': tokensFell,
  'no lock is stuck': stuckLocks,
  'no unique claim is stuck': stuckClaims,
  'no job is stranded': strandedJobs,
  'no checkpoint went backwards': checkpointsFell,
  'no process ran more than its cap': exceededCap,
  'no process crashed': ({ history }) =>
    ofType(history, 'crash').map(({ cause, log }) => `${cause}, see ${log}`),
} satisfies Checks;

export const CHECKS = {
  ...CHECKS_WITHOUT_DATA,
  'no occurrence vanished unreported': vanished,
  'every killed run was reported': diedUnreported,
  'no report was false': reportedFalsely,
  'no overlap without a lost lease and a signal': overlappedUnsignalled,
  'no unique job was queued twice': queuedTwice,
  'no last debounced payload was lost': lostLastPayloads,
  'no debounced payload ran after a newer one': ranOutOfOrder,
  'no queued job was lost': lostJobs,
  'ordered jobs ran in order': passedEarlierJob,
  'no more ran at once than a limit allows': exceededLimit,
  'no more started than a rate allows': exceededRate,
  'every resumable run finished or was given up': leftUnfinished,
  'no run was resumed too often or needlessly': resumedWrongly,
  'every backfilled occurrence started': backfilledInPart,
  'backfills ran oldest first': backfilledOutOfOrder,
  'no stored schedule ran an older version': ranOldVersion,
  'no stored occurrence started twice or early': storedStartedWrongly,
  'no edit caused a miss for an earlier time': missedBeforeEdit,
  'no stored occurrence vanished unreported': storedVanished,
  'no stored schedule or timer was lost': storedLeftUndone,
} satisfies Checks;

/** These need the entries that say which process was well at what time, and find nothing without. */
export const FLEET_CHECKS = {
  'an occurrence that could have run did run': neverStarted,
  'an occurrence started within a second': startedLate,
  'the schedule declared last was in force': followedOldSchedule,
  'staging took no run from production': robbedProduction,
  'nothing ran while it was paused': ranWhilePaused,
  'a run by hand started within five seconds': ignoredRequests,
  'waiters were served in order': passedOver,
  'a waiter got its turn or its whole wait': waitedWrongly,
  'no holder that was well lost its lease': starvedHolders,
  'a blocked loop lost no lock and caused no overlap': lostToBlockedLoop,
  'no occurrence was lost for waiting under a cap': lostForWaiting,
  'a queued occurrence followed the run in its way': queuedInVain,
  'a run that was replaced was told to stop': neverReplaced,
  'what waited for room started once there was some': waitedBesideRoom,
  'a backfill went on whenever it could': backfillStalled,
  'a task that catches up missed nothing': missedDespiteCatchUp,
  'a stored occurrence that could have run did, within a second': storedNotOnTime,
  'a holder learnt of a loss of data within three seconds': outlivedLoss,
  'two never led at once with live signals': ledTogether,
  'a replica led whenever one could': leftLeaderless,
  'no change of schedule lost a run': stretchedWaits,
  'a run that was cut short went on within five seconds': resumedLate,
} satisfies Checks;

/** These need to know what happened between two lines of code, which no real process can record. */
export const SIMULATION_CHECKS = {
  'nothing started on a lost lease': startedOnLostLease,
  'no process overlapped its own run': overlappedItself,
  'no run was given up with a resumption left': gaveUpEarly,
  'a process in trouble kept to a rate': exceededRateInTrouble,
} satisfies Checks;

/** What these find can still come right, given more time. */
const RECOVERY_CHECKS: Checks[string][] = [
  stuckLocks,
  leftUnfinished,
  backfilledInPart,
  storedLeftUndone,
];

/** Judges a history. It knows what the processes recorded, and nothing of what the store holds. */
export function check(history: Entry[], workload: Workload, checks: Checks): Verdict {
  const runs = runsIn(history);
  const fleet = new Fleet(history, runs, workload);
  const room = new Room(fleet, runs);
  const occurrences = occurrencesIn(history, runs, workload, fleet);
  const evidence = {
    workload,
    history,
    runs,
    occurrences,
    dispatches: dispatchesIn(history, runs),
    fleet,
    room,
    versions: versionsIn(history),
    duties: dutiesIn(fleet, room, runs, workload),
    calls: callsIn(history, runs),
  };
  const found = Object.entries(checks).map(([name, find]) => [name, find(evidence)]);
  return {
    violations: Object.fromEntries(found),
    figures: { ...figuresOf(evidence), ...storedFigures(evidence) },
    isRecovering: Object.values(checks).some(
      (find) => RECOVERY_CHECKS.includes(find) && find(evidence).length > 0,
    ),
  };
}
