import type { Fleet } from './fleet.js';
import type { Evidence } from './index.js';
import { type Dispatch, ranOutOfOrder } from './jobs.js';
import { byKey, type Run, startedHolding } from './runs.js';

/** What each key allows that begins with `limited` or with `rated`. */
export const LIMITS = { atOnce: 2, starts: 3, perMs: 1000 };

const runsOf = (runs: Run[], kind: string) => [
  ...byKey(runs.filter(({ key }) => key.startsWith(kind))).values(),
];

/** A run counts for as long as it is known to have found its signal not aborted. */
export function exceededLimit({ runs, fleet }: { runs: Run[]; fleet: Fleet }) {
  const holdersAt = (all: Run[], at: number) =>
    all.filter((run) => run.at <= at && at <= run.heldUntil! && !predatesLoss(fleet, run, at));
  return runsOf(runs.filter(startedHolding), 'limited').flatMap((all) =>
    all
      .filter(({ at }) => holdersAt(all, at).length > LIMITS.atOnce)
      .map(({ key, at, run }) => `${key} at ${at}: run ${run} was one too many at once`),
  );
}

/** Whether the store had forgotten the run's grant by then. In trouble, a grant can arrive late. */
function predatesLoss(fleet: Fleet, { pid, at }: Run, time: number): boolean {
  return (
    fleet.lostDataIn(at, time) || (fleet.wasInTrouble(pid, at, at) && fleet.wasRepairing(at, at))
  );
}

/** A process that stalls between its grant and its first line starts later than the store can know. */
export function exceededRate({ runs, fleet, workload }: Evidence) {
  const spanMs = LIMITS.perMs - (workload.startDelayMs ?? 0);
  const prompt = runs.filter(({ pid, at }) => !fleet.wasInTrouble(pid, at - 1, at + LIMITS.perMs));
  return runsOf(prompt, 'rated').flatMap((all) =>
    all
      .filter(({ at }, index) => at - all[index - LIMITS.starts]?.at < spanMs)
      .filter(({ at }) => !fleet.lostDataIn(at - LIMITS.perMs, at))
      .map(({ key, at, run }) => `${key} at ${at}: run ${run} was one too many in its span`),
  );
}

/**
 * A grant is good for half a span. A process in trouble may use one that late, and then fail to
 * correct the time at which the store has counted it. That is all that its trouble excuses.
 */
export function exceededRateInTrouble({ runs, fleet }: Evidence) {
  const { starts, perMs } = LIMITS;
  const countedAt = ({ pid, at }: Run) =>
    fleet.wasInTrouble(pid, at, at + perMs) ? at - perMs / 2 : at;
  return runsOf(runs, 'rated').flatMap((all) =>
    all
      .filter(({ at }, index) => {
        const counted = all
          .slice(0, index + 1)
          .filter((run) => at - countedAt(run) < perMs && !fleet.lostDataIn(countedAt(run), at));
        return counted.length > starts;
      })
      .map(({ key, at, run }) => `${key} at ${at}: run ${run} was one too many in its span`),
  );
}

export function passedEarlierJob({ dispatches }: { dispatches: Dispatch[] }) {
  return ranOutOfOrder({ dispatches }, 'ordered');
}
