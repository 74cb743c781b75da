import { type Entry, ofType } from '../history.js';
import type { Fleet } from './fleet.js';
import type { Workload } from './plan.js';
import { byKey, groupBy, type Run, startedHolding } from './runs.js';

/** Pairs of runs that were in user code under one key at one time. Unique jobs hold no lock. */
export function overlaps(runs: Run[]): [older: Run, newer: Run][] {
  const holders = runs.filter(
    (run) => startedHolding(run) && !run.mayOverlap && !run.key.startsWith('unique'),
  );
  return [...byKey(holders).values()].flatMap((ofKey) => {
    let open: Run[] = [];
    return ofKey.flatMap((newer) => {
      open = open.filter((older) => (older.end?.at ?? older.heldUntil!) > newer.at);
      const pairs = open.map((older): [Run, Run] => [older, newer]);
      open.push(newer);
      return pairs;
    });
  });
}

/** There is no allowance: from the newer run's start, the older must find its signal aborted. */
export function overlappedUnsignalled({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  // A signal keeps its first reason, so one that has aborted already cannot tell of the loss.
  const hasLostLock = ({ pid, at, end }: Run) =>
    end?.signal === 'LOCK_LOST' || (end?.signal && fleet.mayHaveLostLocks(pid, at, end.at));
  return overlaps(runs)
    .filter(([older, newer]) => older.heldUntil! > newer.at || !hasLostLock(older))
    .map(describeOverlap);
}

/** Within `maxStall`, a blocked process neither loses a lock nor finds another run beside its own. */
export function lostToBlockedLoop({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  const wasOnlyBlocked = ({ key, pid, at, end }: Run) =>
    end !== undefined &&
    fleet.wasInTrouble(pid, at, end.at) &&
    !fleet.mayHaveLostLocks(pid, at, end.at) &&
    !fleet.hasLostData(at, end.at, key);
  const lost = runs.filter((run) => run.end?.signal === 'LOCK_LOST' && wasOnlyBlocked(run));
  return [
    ...overlaps(runs)
      .filter(([older]) => wasOnlyBlocked(older))
      .map(describeOverlap),
    ...lost.map(({ key, at, run }) => `${key} at ${at}: run ${run} lost its lease while blocked`),
  ];
}

function describeOverlap([older, newer]: [Run, Run]) {
  return `${newer.key} at ${newer.at}: run ${newer.run} started beside ${older.run}`;
}

/** A lock of `LockService` is free once the store has lost it, as if it had been released by hand. */
export function overlappedItself({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  return [...groupBy(runs, ({ pid }) => pid).values()]
    .flatMap(overlaps)
    .filter(([older, newer]) => !older.call || !fleet.hasLostData(older.at, newer.at))
    .map(([older, newer]) => `${newer.key}: pid ${newer.pid} ran ${newer.run} beside ${older.run}`);
}

export function startedOnLostLease({ runs }: { runs: Run[] }) {
  return runs
    .filter(({ signal }) => signal === 'LOCK_LOST')
    .map(({ key, run }) => `${key}: run ${run} started with its lease lost`);
}

/** A grant from before a loss of data can arrive after a later one. Its lower token is what fences it. */
export function tokensFell({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  const straddlesLoss = (lower: number, higher: number) =>
    fleet.losses.some((at) => lower <= at * 1000 && at * 1000 <= higher);
  const fenced = runs.filter((run) => run.token !== undefined);
  return [...byKey(fenced)].flatMap(([key, ofKey]) => {
    const tokens = ofKey.filter(startedHolding).map((run) => run.token!);
    const falls = tokens.flatMap((token, index) =>
      token < tokens[index - 1] && !straddlesLoss(token, tokens[index - 1])
        ? `${key}: token ${token} came after ${tokens[index - 1]}`
        : [],
    );
    const isReused = new Set(ofKey.map((run) => run.token)).size < ofKey.length;
    return isReused ? [...falls, `${key}: a token was handed out twice`] : falls;
  });
}

export function stuckLocks(evidence: { history: Entry[]; runs: Run[]; workload: Workload }) {
  const { history, runs, workload } = evidence;
  const healedAt = ofType(history, 'healed')[0]?.at ?? Infinity;
  const recovered = byKey(runs.filter((run) => run.at > healedAt && startedHolding(run)));
  const shared = workload.tasks.filter(({ onlyOn }) => onlyOn === undefined);
  return [...shared.map(({ name }) => name), ...workload.locks]
    .filter((key) => !recovered.has(key))
    .map((key) => `${key} did not run again after the last fault`);
}
