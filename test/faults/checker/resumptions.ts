import { ofType } from '../history.js';
import type { Fleet } from './fleet.js';
import type { Evidence } from './index.js';
import { label } from './occurrences.js';
import { byKey, groupBy, isResumable, type Run } from './runs.js';
import { endOfStretch } from './spans.js';

/** Once a run has been handed over or has lost its lease, it goes on within this time. */
const RESUMPTION_MS = 5000;

const hasFinished = ({ end }: Run) => end !== undefined && end.signal === undefined;

/** A shutdown uses no resumption. This one was certainly handed over by one. */
const wasHandedOver = (fleet: Fleet, { pid, at, end }: Run) =>
  end?.signal === 'SHUTTING_DOWN' && !fleet.wasInTrouble(pid, at, end.at + fleet.slackMs);

/** This one may have been, since it ended in a process that had been told to shut down. */
const mayBeHandedOver = (fleet: Fleet, { pid, end }: Run) =>
  end !== undefined &&
  (end.signal === 'SHUTTING_DOWN' ||
    end.at + fleet.slackMs >= (fleet.processOf(pid)?.exitAt ?? Infinity));

/** The most resumptions that the run can have used when its last start began. */
const mostUsedBy = (fleet: Fleet, starts: Run[]) =>
  starts.at(-1)!.resumed! - starts.slice(0, -1).filter((run) => wasHandedOver(fleet, run)).length;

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
  const isGivenUp = (starts: Run[], { key, scheduledAt } = starts[0]) =>
    reports
      .filter((report) => report.key === key && report.to === scheduledAt)
      .some(
        ({ what }) =>
          what === 'given-up' || mostUsedBy(fleet, starts) >= fleet.planOf(key)!.maxResumes!,
      );
  const runsOf = byKey(runs);
  const isLatest = (run: Run) => run.mayOverlap || runsOf.get(run.key)!.at(-1) === run;
  return resumableIn(runs)
    .filter((starts) => starts[0].at < healedAt || !isLatest(starts.at(-1)!))
    .filter((starts) => !starts.some(hasFinished) && !isGivenUp(starts))
    .filter((starts) => !wasForgotten(fleet, starts.at(-1)!))
    .map(([first]) => `${label(first)} neither finished nor was reported as given up`);
}

/** Through a loss of data, a run is sure to go on only if its own process is there to put it back. */
function wasForgotten(fleet: Fleet, { key, pid, at, end }: Run): boolean {
  const { diedAt = Infinity } = fleet.processOf(pid) ?? {};
  const endAt = end?.at ?? diedAt;
  const waits = [...fleet.unrest, ...fleet.pausesOf(key)];
  const dueBy = endOfStretch(waits, endAt + fleet.leaseOf(key)) + RESUMPTION_MS;
  const isOwnerWell =
    fleet.isWell(pid, at, endAt + fleet.slackMs) && !fleet.lostDataIn(endAt, dueBy);
  return !isOwnerWell && fleet.wasRepairing(at, fleet.concurrency < Infinity ? Infinity : dueBy);
}

/** A resumption counts from its grant, so one whose process never heard of it may have been the last. */
export function gaveUpEarly({ history, runs, fleet }: Evidence) {
  const unanswered = ofType(history, 'unanswered');
  const startsOf = groupBy(runs.filter(isResumable), label);
  return ofType(history, 'report')
    .filter(({ what }) => what === 'given-up')
    .flatMap(({ key, to: scheduledAt, at: reportedAt }) => {
      const starts = startsOf.get(label({ key, scheduledAt }));
      if (!starts) return [];
      const last = starts.at(-1)!;
      const mayHaveUsedUp =
        (mostUsedBy(fleet, starts) >= fleet.planOf(key)!.maxResumes! &&
          !wasHandedOver(fleet, last)) ||
        unanswered.some(
          (write) => write.key === key && last.at <= write.at && write.at <= reportedAt,
        );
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
  const startsOf = groupBy(runs.filter(isResumable), label);
  const faultOf = (before: Run, after: Run) => {
    const { maxResumes = Infinity } = fleet.planOf(after.key) ?? {};
    const used = startsOf
      .get(label(after))!
      .filter((run) => run.resumed! < after.resumed! && !mayBeHandedOver(fleet, run));
    if (fleet.wasRepairing(before.at, after.at)) return undefined;
    if (used.length > maxResumes) return `more than ${maxResumes} times`;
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
export function resumedLate({ runs, fleet, room }: Evidence) {
  return resumptionsIn(runs)
    .filter(([{ key, pid, at, end }, after]) => {
      const process = fleet.processOf(pid);
      if (!process || (end && end.signal !== 'SHUTTING_DOWN')) return false;
      const freeAt = end?.at ?? process.diedAt + fleet.leaseOf(key);
      const resumeBy = freeAt + RESUMPTION_MS + 2 * fleet.slackMs;
      const isCalm =
        !fleet.wasInTrouble(pid, at, freeAt) &&
        !fleet.mayHaveRestoredLock(key, at, resumeBy) &&
        room.isAmple(freeAt, resumeBy) &&
        fleet.wellSchedulers(at, resumeBy).length > 0 &&
        fleet.unwellSchedulers(freeAt, resumeBy).every((other) => other === process);
      return isCalm && !fleet.mayBePaused({ name: key }, at, resumeBy) && after.at > resumeBy;
    })
    .map(([, after]) => `${label(after)} was not resumed until ${after.at}`);
}
