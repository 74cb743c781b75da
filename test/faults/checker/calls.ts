import { type Entry, type EntryOf, ofType } from '../history.js';
import type { Fleet } from './fleet.js';
import { byKey, type Run } from './runs.js';
import { gapsIn, meets } from './spans.js';

/** One request for a lock or for a run by hand. */
export type Call = EntryOf<'call'> & {
  /** Absent if its process died first. */
  outcome: string | undefined;
  /** When it got the lock or its answer. */
  waitedUntil: number;
  hasStarted: boolean;
};

type Evidence = { calls: Call[]; runs: Run[]; fleet: Fleet };

/** A waiter that dies holds up the line for two seconds, and the next may be asleep for a moment. */
const LONGEST_IDLE_MS = 2200;
/** After a loss of data, a holder and its waiters have found out within this time. */
const NOTICE_MS = 3000;
const REQUEST_MS = 5000;

export function callsIn(history: Entry[], runs: Run[]): Call[] {
  const answers = new Map(ofType(history, 'answer').map((answer) => [answer.call, answer]));
  const starts = new Map(runs.map((run) => [run.call, run.at]));
  return ofType(history, 'call').map((entry) => ({
    ...entry,
    outcome: answers.get(entry.call)?.outcome,
    waitedUntil: starts.get(entry.call) ?? answers.get(entry.call)?.at ?? Infinity,
    hasStarted: starts.has(entry.call),
  }));
}

/** The calls for a lock whose process was well until `until`, on a store that kept its data. */
function undisturbed({ calls, fleet }: Evidence, until: (call: Call) => number): Call[] {
  return calls.filter(
    (call) =>
      call.kind === 'lock' &&
      until(call) <= fleet.endAt &&
      fleet.isWell(call.pid, call.at, until(call)) &&
      !fleet.lostDataIn(call.at - NOTICE_MS, until(call)),
  );
}

/** A waiter takes a few round trips to become known, so only a clear head start counts. */
export function passedOver(evidence: Evidence) {
  const marginMs = 6 * evidence.fleet.roundTripMs + 25;
  const calls = undisturbed(evidence, ({ waitedUntil }) => waitedUntil);
  return [...byKey(calls).values()].flatMap((all) => {
    let waiting: Call[] = [];
    return all.flatMap((later) => {
      waiting = [...waiting.filter(({ waitedUntil }) => waitedUntil > later.at), later];
      const isPassed = ({ at, waitMs, waitedUntil }: Call) =>
        at + marginMs < later.at && later.waitedUntil < Math.min(waitedUntil, at + waitMs);
      const passed = later.hasStarted ? waiting.find(isPassed) : undefined;
      return passed ? `${later.key} at ${later.at}: ${later.call} went before ${passed.call}` : [];
    });
  });
}

export function waitedWrongly(evidence: Evidence) {
  const { fleet } = evidence;
  // However short the wait, there is one attempt: a guess, two reads of the line, a look at a
  // lapsed holder, and the grant. After that, the wait is honoured to within a round trip.
  const limitOf = ({ at, waitMs }: Call) =>
    at + Math.max(5 * fleet.roundTripMs, waitMs + fleet.roundTripMs) + 5;
  const faultOf = (call: Call) => {
    const { at, waitMs, waitedUntil, outcome, hasStarted } = call;
    if (waitedUntil > limitOf(call)) return `waited ${waitedUntil - at} ms, beyond its ${waitMs}`;
    if (!hasStarted && outcome !== 'LOCK_TIMEOUT') return `ended with ${outcome}`;
    if (!hasStarted && waitedUntil < at + waitMs - 5) return `gave up before its ${waitMs} ms`;
    return wasLeftWaiting(evidence, call) ? 'was left waiting for a free lock' : undefined;
  };
  return undisturbed(evidence, (call) => Math.min(call.waitedUntil, limitOf(call))).flatMap(
    (call) => {
      const fault = faultOf(call);
      return fault ? `${call.key} at ${call.at}: ${call.call} ${fault}` : [];
    },
  );
}

function wasLeftWaiting({ calls, fleet }: Evidence, { key, at, waitedUntil }: Call): boolean {
  const longestMs = LONGEST_IDLE_MS + 4 * fleet.roundTripMs;
  if (waitedUntil - at <= longestMs) return false;
  // A waiter whose store is slow, or that is about to die, keeps its place while it lives and waits.
  const slowAhead = calls
    .filter((other) => other.key === key && other.at <= at + fleet.slackMs)
    .filter(({ pid }) => !fleet.isWell(pid, at, waitedUntil))
    .map(({ pid, at: from, waitMs, waitedUntil: until }) => ({
      from,
      to: Math.min(until, from + waitMs, fleet.processOf(pid)!.diedAt),
    }));
  const gaps = gapsIn([...fleet.holdsOn(key), ...slowAhead], at, waitedUntil);
  return gaps.some(({ from, to }) => to - from > longestMs);
}

export function starvedHolders({ runs, fleet }: Evidence) {
  return runs
    .filter(({ end }) => end?.signal === 'LOCK_LOST')
    .filter(({ pid, at, end }) => fleet.isWell(pid, at, end!.at))
    .filter(({ at, end }) => !fleet.lostDataIn(at, end!.at))
    .map(({ key, run, at }) => `${key} at ${at}: run ${run} lost its lease for no reason`);
}

/** Judged where the asker and every scheduler were well, since any of them may take the request. */
export function ignoredRequests({ calls, runs, fleet }: Evidence) {
  const runsOf = byKey(runs.filter(({ scheduledAt }) => scheduledAt === undefined));
  return calls
    .filter(({ kind, pid, at }) => {
      const [from, to] = [at - REQUEST_MS, at + REQUEST_MS];
      if (kind !== 'run' || to > fleet.endAt || fleet.wasRepairing(from, to)) return false;
      const isCalm = fleet.unwellSchedulers(at, to).length === 0;
      return isCalm && fleet.isWell(pid, at, to) && fleet.wellSchedulers(from, to).length > 0;
    })
    .filter(({ key, at, outcome }) => {
      const locked = [...fleet.holdsOn(key), ...fleet.afterLosses(key)];
      if (outcome === 'overlap') return !meets(locked, at, at + REQUEST_MS);
      return !runsOf.get(key)?.some((run) => at <= run.at && run.at <= at + REQUEST_MS);
    })
    .map(
      ({ key, at, call, outcome }) => `${key} at ${at}: ${call} did not start in time (${outcome})`,
    );
}
