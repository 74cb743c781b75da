import { type Entry, ofType } from '../history.js';
import type { Fleet } from './fleet.js';
import type { Workload } from './plan.js';
import { byKey, groupBy, isScheduled, type Run, startedHolding } from './runs.js';

/** A holder renews this often at least, and so learns that the store has lost its lock. */
const NOTICE_MS = 3000;
/** Backups read a task this long after it falls due, and know from then on of its run. */
const BACKUP_MS = 500;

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

export function overlappedUnsignalled({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  return overlaps(runs)
    .filter((pair) => isOverlapWrong(fleet, pair))
    .map(describeOverlap);
}

/** There is no allowance: from the newer run's start, the older must find its signal aborted. */
export function isOverlapWrong(fleet: Fleet, [older, newer]: [Run, Run]): boolean {
  const { pid, at, end } = older;
  // A signal keeps its first reason, so one that has aborted already cannot tell of the loss.
  const hasLostLock =
    end?.signal === 'LOCK_LOST' || (end?.signal && fleet.mayHaveLostLocks(pid, at, end.at));
  return (older.heldUntil! > newer.at || !hasLostLock) && !wasForgotten(fleet, older, newer);
}

/**
 * Whether the store lost the lock, and the others had no way to put it back. They can for a task's
 * run that they have seen, which is one that began on time while they were well.
 */
function wasForgotten(fleet: Fleet, older: Run, newer: Run): boolean {
  const { key, pid, at, lateMs = Infinity } = older;
  // A late reply can bring a grant from before the loss, which its token tells.
  const grantedAt = Math.min(
    at,
    newer.at,
    ...[older, newer].map((run) => (run.token ?? Infinity) / 1000),
  );
  const mayBeOld = older.token === undefined && fleet.wasInTrouble(pid, at, at);
  if (!fleet.lostDataIn(grantedAt, newer.at) && !(mayBeOld && fleet.wasRepairing(at, at))) {
    return false;
  }
  const isSeen =
    isScheduled(older) &&
    !fleet.planOf(key)?.jitterMs &&
    lateMs + fleet.slackMs < BACKUP_MS &&
    !fleet.lostDataIn(grantedAt, at + BACKUP_MS + fleet.slackMs);
  const areOthersWell =
    fleet.unwellSchedulers(at - BACKUP_MS, newer.at).every((other) => other.pid === pid) &&
    fleet.wellSchedulers(at, newer.at).some((other) => other.pid === newer.pid);
  return !(isSeen && areOthersWell);
}

/** A holder that is well learns of a loss at its next renewal. */
export function outlivedLoss({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  return fleet.losses.flatMap((lostAt) => {
    const knownBy = lostAt + NOTICE_MS + fleet.slackMs;
    return runs
      .filter(({ at, heldUntil = 0, token }) => token && at < lostAt && heldUntil > knownBy)
      .filter(({ pid }) => fleet.isWell(pid, lostAt, knownBy))
      .map(({ key, run }) => `${key}: run ${run} kept its signal after the loss at ${lostAt}`);
  });
}

/** Within `maxStall`, a blocked process neither loses a lock nor finds another run beside its own. */
export function lostToBlockedLoop({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  const wasOnlyBlocked = ({ pid, at, end }: Run) =>
    end !== undefined &&
    fleet.wasInTrouble(pid, at, end.at) &&
    !fleet.mayHaveLostLocks(pid, at, end.at) &&
    !fleet.wasRepairing(at - fleet.slackMs, end.at);
  const lost = runs.filter((run) => run.end?.signal === 'LOCK_LOST' && wasOnlyBlocked(run));
  return [
    ...overlaps(runs)
      .filter(([older]) => wasOnlyBlocked(older))
      .map(describeOverlap),
    ...lost.map(({ key, at, run }) => `${key} at ${at}: run ${run} lost its lease while blocked`),
  ];
}

export function describeOverlap([older, newer]: [Run, Run]) {
  return `${newer.key} at ${newer.at}: run ${newer.run} started beside ${older.run}`;
}

/** A lock of `LockService` is free once the store has lost it, as if it had been released by hand. */
export function overlappedItself({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  return [...groupBy(runs, ({ pid }) => pid).values()]
    .flatMap(overlaps)
    .filter(([older, newer]) => !older.call || !wasForgotten(fleet, older, newer))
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
