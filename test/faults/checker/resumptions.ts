import { type Entry, ofType } from '../history.js';
import type { Fleet } from './fleet.js';
import { label } from './occurrences.js';
import { byKey, groupBy, isResumable, type Run } from './runs.js';

type Evidence = { history: Entry[]; runs: Run[]; fleet: Fleet };

/** Once a run has been handed over or has lost its lease, it goes on within this time. */
const RESUMPTION_MS = 5000;

const hasFinished = ({ end }: Run) => end !== undefined && end.signal === undefined;

/** The starts of each resumable occurrence, in order. */
export function resumableIn(runs: Run[]): Run[][] {
  return [...groupBy(runs.filter(isResumable), label).values()];
}

/** Each start of a resumable occurrence but its first, with the one before it. */
function resumptionsIn(runs: Run[]): [before: Run, after: Run][] {
  return resumableIn(runs).flatMap((starts) =>
    starts.slice(1).map((after, index): [Run, Run] => [starts[index], after]),
  );
}

/** The end of the history can cut short only what began after the last fault and was not overtaken. */
export function leftUnfinished({ history, runs, fleet }: Evidence) {
  const healedAt = ofType(history, 'healed')[0]?.at ?? Infinity;
  const reports = ofType(history, 'report').filter(({ what }) =>
    ['given-up', 'failed'].includes(what),
  );
  // The event for a run that gives up in its own process is that of a failure.
  const isGivenUp = ({ key, scheduledAt, resumed }: Run) =>
    reports
      .filter((report) => report.key === key && report.to === scheduledAt)
      .some(({ what }) => what === 'given-up' || resumed! >= fleet.planOf(key)!.maxResumes!);
  const runsOf = byKey(runs);
  const isLatest = (run: Run) => run.mayOverlap || runsOf.get(run.key)!.at(-1) === run;
  return resumableIn(runs)
    .filter((starts) => starts[0].at < healedAt || !isLatest(starts.at(-1)!))
    .filter((starts) => !starts.some(hasFinished) && !isGivenUp(starts.at(-1)!))
    .map(([first]) => `${label(first)} neither finished nor was reported as given up`);
}

/** A resumption counts from its grant, so one whose process never heard of it may have been the last. */
export function gaveUpEarly({ history, runs, fleet }: Evidence) {
  const unanswered = ofType(history, 'unanswered');
  const lastStarts = new Map(runs.filter(isResumable).map((run) => [label(run), run]));
  return ofType(history, 'report')
    .filter(({ what }) => what === 'given-up')
    .flatMap(({ key, to: scheduledAt, at: reportedAt }) => {
      const last = lastStarts.get(label({ key, scheduledAt }));
      if (!last || last.resumed! >= fleet.planOf(key)!.maxResumes!) return [];
      const isUnheard = ({ key: other, pid, at }: (typeof unanswered)[number]) =>
        other === key && pid !== last.pid && last.at <= at && at <= reportedAt;
      const mayHaveUsedUp =
        unanswered.some(isUnheard) || fleet.wasInTrouble(last.pid, last.at, reportedAt);
      return mayHaveUsedUp ? [] : `${label(last)} was given up after ${last.resumed} resumptions`;
    });
}

export function checkpointsFell({ runs }: Evidence) {
  return resumableIn(runs).flatMap((starts) =>
    starts.flatMap((run) => {
      const earlier = starts.filter(({ resumed }) => resumed! < run.resumed!);
      const known = Math.max(
        0,
        ...earlier.map(({ saved, checkpoint }) => saved ?? checkpoint ?? 0),
      );
      const { checkpoint = 0 } = run;
      return checkpoint < known ? `${label(run)} went on from ${checkpoint}, after ${known}` : [];
    }),
  );
}

export function resumedWrongly({ runs, fleet }: Evidence) {
  const faultOf = (before: Run, after: Run) => {
    const { maxResumes = Infinity } = fleet.planOf(after.key) ?? {};
    // A shutdown uses no resumption.
    const handedOver = runs.filter(
      (run) =>
        run.end?.signal === 'SHUTTING_DOWN' &&
        run.resumed! < after.resumed! &&
        label(run) === label(after),
    );
    if (after.resumed! - handedOver.length > maxResumes) return `more than ${maxResumes} times`;
    const { pid, at, end } = before;
    const wasReleased = hasFinished(before) && fleet.isWell(pid, at, end!.at + fleet.slackMs);
    return wasReleased ? 'although it had finished' : undefined;
  };
  return resumptionsIn(runs).flatMap(([before, after]) => {
    const fault = faultOf(before, after);
    return fault ? `${label(after)} was resumed ${fault}` : [];
  });
}

/** Judged where one process ended with no other trouble, and those that outlived it were well. */
export function resumedLate({ runs, fleet }: Evidence) {
  if (fleet.concurrency < Infinity) return [];
  return resumptionsIn(runs)
    .filter(([{ key, pid, at, end }, after]) => {
      const process = fleet.processOf(pid);
      if (!process || (end && end.signal !== 'SHUTTING_DOWN')) return false;
      const freeAt = end?.at ?? process.diedAt + fleet.leaseOf(key);
      const resumeBy = freeAt + RESUMPTION_MS + 2 * fleet.slackMs;
      const isCalm =
        !fleet.wasInTrouble(pid, at, freeAt) &&
        fleet.wellSchedulers(at, resumeBy).length > 0 &&
        fleet.unwellSchedulers(freeAt, resumeBy).every((other) => other === process);
      return isCalm && !fleet.mayBePaused({ name: key }, at, resumeBy) && after.at > resumeBy;
    })
    .map(([, after]) => `${label(after)} was not resumed until ${after.at}`);
}
