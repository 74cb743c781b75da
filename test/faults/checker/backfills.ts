import { type EntryOf, ofType } from '../history.js';
import type { Evidence } from './index.js';
import { label, steps } from './occurrences.js';
import { groupBy, type Run } from './runs.js';
import { longestWaitMsIn } from './waiting.js';

const firstStarts = (runs: Run[]) => runs.filter((run) => run.backfill && !run.resumed);

/**
 * The occurrences of each accepted backfill, with when each started. A process can die between its
 * claim and its first line, and the occurrence then counts from when it was reported as abandoned.
 */
function backfillsIn({ history, runs, fleet }: Evidence) {
  const lost = ofType(history, 'report')
    .filter(({ what }) => ['abandoned', 'given-up'].includes(what))
    .map(({ key, to, at }) => ({ key, scheduledAt: to, at }));
  const starts = groupBy([...runs.filter((run) => run.backfill), ...lost], label);
  const occurrencesOf = ({ key, from, to }: EntryOf<'backfill'>) =>
    steps(from, to, fleet.planOf(key)!.periodMs)
      .map((scheduledAt) => label({ key, scheduledAt }))
      .map((name) => ({ name, startedAt: starts.get(name)?.[0].at }));
  const requests = ofType(history, 'backfill');
  return requests
    .filter(({ step }) => step === 'accepted')
    .map((request) => ({
      ...request,
      askedAt: requests.find(({ key, from }) => key === request.key && from === request.from)!.at,
      occurrences: occurrencesOf(request),
    }));
}

/**
 * A loss of data cancels what is left. Under a cap a backfill gets only the room that live
 * occurrences leave, so it is for `backfillStalled` to say whether its end is overdue.
 */
export function backfilledInPart(evidence: Evidence) {
  const { fleet } = evidence;
  return backfillsIn(evidence).flatMap(({ askedAt, occurrences }) => {
    const mayEndEarly = fleet.concurrency < Infinity || fleet.lostDataIn(askedAt, Infinity);
    const reached = occurrences.findLastIndex(({ startedAt }) => startedAt !== undefined) + 1;
    return occurrences
      .slice(0, mayEndEarly ? reached : Infinity)
      .filter(({ startedAt }) => startedAt === undefined)
      .map(({ name }) => `${name} was to be backfilled, and never started`);
  });
}

export function backfillStalled(evidence: Evidence) {
  const { fleet, room } = evidence;
  return backfillsIn(evidence).flatMap(({ key, at, askedAt, occurrences }) => {
    // A replica that was away at an earlier loss can bring back a state without this backfill.
    const loss = fleet.afterLosses(key).find(({ to }) => to >= askedAt);
    const cancelledAt = Math.min(loss?.from ?? Infinity, fleet.endAt);
    const stalled = occurrences.find(({ startedAt = Infinity }, index) => {
      const since = index === 0 ? at : (occurrences[index - 1].startedAt ?? Infinity);
      const until = Math.min(startedAt, cancelledAt);
      return since < until && room.longestChanceMs(key, since, until) > longestWaitMsIn(fleet);
    });
    return stalled ? `${stalled.name} was not backfilled although there was room` : [];
  });
}

export function backfilledOutOfOrder({ runs }: Evidence) {
  return [...groupBy(firstStarts(runs), (run) => run.backfill).values()].flatMap((inOrder) =>
    inOrder
      .filter((run, index) => run.scheduledAt! < (inOrder[index - 1]?.scheduledAt ?? -Infinity))
      .map((run) => `${label(run)} was backfilled after a later occurrence`),
  );
}
