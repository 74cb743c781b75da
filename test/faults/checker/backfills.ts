import { type Entry, ofType } from '../history.js';
import type { Fleet } from './fleet.js';
import { label, steps } from './occurrences.js';
import { groupBy, type Run } from './runs.js';

type Evidence = { history: Entry[]; runs: Run[]; fleet: Fleet };

const firstStarts = (runs: Run[]) => runs.filter((run) => run.backfill && !run.resumed);

/** A process can die between its claim and its first line. The occurrence is then abandoned. */
export function backfilledInPart({ history, runs, fleet }: Evidence) {
  const abandoned = ofType(history, 'report')
    .filter(({ what }) => what === 'abandoned')
    .map(({ key, to }) => ({ key, scheduledAt: to }));
  const known = new Set([...runs.filter((run) => run.backfill), ...abandoned].map(label));
  // Under a cap a backfill gets only the room that live occurrences leave, so its end may be to come.
  const owedIn = (occurrences: string[]) =>
    fleet.concurrency === Infinity
      ? occurrences
      : occurrences.slice(0, occurrences.findLastIndex((one) => known.has(one)) + 1);
  return ofType(history, 'backfill')
    .filter(({ step }) => step === 'accepted')
    .map(({ key, from, to }) =>
      steps(from, to, fleet.planOf(key)!.periodMs).map((at) => label({ key, scheduledAt: at })),
    )
    .flatMap(owedIn)
    .filter((occurrence) => !known.has(occurrence))
    .map((occurrence) => `${occurrence} was to be backfilled, and never started`);
}

export function backfilledOutOfOrder({ runs }: Evidence) {
  return [...groupBy(firstStarts(runs), (run) => run.backfill).values()].flatMap((inOrder) =>
    inOrder
      .filter((run, index) => run.scheduledAt! < (inOrder[index - 1]?.scheduledAt ?? -Infinity))
      .map((run) => `${label(run)} was backfilled after a later occurrence`),
  );
}
