import { type Entry, type EntryOf, ofType } from '../history.js';
import type { StoredStart, Times } from '../stored-edits.js';
import type { Fleet } from './fleet.js';
import type { Evidence } from './index.js';
import { steps } from './occurrences.js';
import type { Workload } from './plan.js';
import { BACKUPS, promptMsIn } from './progress.js';
import { byKey, groupBy, type Run } from './runs.js';

type StoredRun = Run & { stored: StoredStart };

/** One version of a schedule. It came into force between `askedAt` and `doneAt`. */
export interface Version {
  key: string;
  version: number;
  times: Times;
  /** By the store's clock, as are the instants of its occurrences. */
  askedAt: number;
  doneAt: number;
  /** Add this to an instant to get the time of the history. */
  offsetMs: number;
}

/** A token is the store's time of the grant in microseconds, as a replica estimated it. */
const ESTIMATE_MS = 5;
/** A timer's resumptions, by default. */
const MOST_RESUMES = 3;
/** What another process has set is noticed within this time. */
const POLL_MS = 2000;

const storedIn = (runs: Run[]) => runs.filter((run): run is StoredRun => run.stored !== undefined);
const claimedAt = (run: Run) => run.token! / 1000;
const labelOf = ({ key, stored }: StoredRun) =>
  `${key} v${stored.version} for ${stored.scheduledAt}`;

/** The versions of each schedule, in order. */
export function versionsIn(history: Entry[]): Map<string, Version[]> {
  const edits = groupBy(ofType(history, 'edit'), ({ key, version }) => `${key} ${version}`);
  return byKey(
    [...edits.values()].map(([{ key, version, times, storeTime, at }, done]) => ({
      key,
      version,
      times,
      askedAt: storeTime,
      doneAt: done?.storeTime ?? Infinity,
      offsetMs: at - storeTime,
    })),
  );
}

function hasInstant({ at, periodMs, startAt }: Times, instant: number) {
  return periodMs ? instant >= startAt! && (instant - startAt!) % periodMs === 0 : instant === at;
}

/** The versions around that one which have the instant too. An edit between them leaves it due. */
function sharing(versions: Version[], version: number, instant: number) {
  const has = (index: number) => versions[index] && hasInstant(versions[index].times, instant);
  let [first, last] = [version - 1, version - 1];
  while (has(first - 1)) first--;
  while (has(last + 1)) last++;
  return {
    all: versions.slice(first, last + 1),
    endedBy: versions[last + 1] as Version | undefined,
  };
}

/**
 * An edit counts from now, as its process reckons the store's time. Only a timer is due for an
 * instant that had passed when it was set.
 */
function wasEverDue(workload: Workload, versions: Version[], version: number, instant: number) {
  const { clockLagMs = 0 } = workload;
  if (!hasInstant(versions[version - 1].times, instant)) return false;
  const { all } = sharing(versions, version, instant);
  return all.some(
    ({ times, askedAt }) =>
      times.at !== undefined || askedAt - Math.max(clockLagMs, ESTIMATE_MS) < instant,
  );
}

/** A run that is resumed keeps its instant, and gets the data of the version then in force. */
export function ranOldVersion({ versions, runs, workload }: Evidence) {
  return storedIn(runs).flatMap((run) => {
    const { version, scheduledAt, resumed } = run.stored;
    const ofKey = versions.get(run.key)!;
    const replacedAt = ofKey[version]?.doneAt ?? Infinity;
    if (claimedAt(run) > replacedAt + ESTIMATE_MS) {
      return `${labelOf(run)} was claimed after its edit`;
    }
    const isOwn = resumed > 0 || wasEverDue(workload, ofKey, version, scheduledAt);
    return isOwn ? [] : `${labelOf(run)} is no occurrence of that version`;
  });
}

export function missedBeforeEdit({ versions, history, workload }: Evidence) {
  return ofType(history, 'report')
    .filter(({ key, what }) => what === 'missed' && versions.has(key))
    .filter(({ key, from }) => {
      const ofKey = versions.get(key)!;
      return !ofKey.some(({ version }) => wasEverDue(workload, ofKey, version, from));
    })
    .map(({ key, from }) => `${key} missed ${from}, which was never due`);
}

/** A timer that is set again after a loss of data is a new one. */
export function storedStartedWrongly({ runs, fleet }: Evidence) {
  const stored = storedIn(runs);
  const lossesBefore = (run: Run) => fleet.losses.filter((at) => at < claimedAt(run)).length;
  const starts = groupBy(stored, (run) =>
    [run.key, run.stored.scheduledAt, run.stored.resumed, lossesBefore(run)].join(),
  );
  return [
    ...[...starts.values()].flatMap((same) =>
      same.slice(1).map((run) => `${labelOf(run)} started twice`),
    ),
    ...stored
      .filter((run) => claimedAt(run) < run.stored.scheduledAt - ESTIMATE_MS)
      .map((run) => `${labelOf(run)} started early`),
  ];
}

/** A schedule is as safe as its store. */
function wasLost(fleet: Fleet, { askedAt, offsetMs }: Version, by: number) {
  return fleet.lostDataIn(askedAt + offsetMs, by);
}

/** The last version of a timer finishes or is given up, and that of a period runs after the last fault. */
export function storedLeftUndone({ versions, history, runs, fleet }: Evidence) {
  const healedAt = ofType(history, 'healed')[0]?.at ?? Infinity;
  const runsOf = byKey(storedIn(runs));
  const reportsOf = byKey(ofType(history, 'report'));
  const isDone = ({ key, version, times: { at, periodMs } }: Version) => {
    const own = runsOf.get(key) ?? [];
    if (periodMs) return own.some((run) => run.at > healedAt && run.stored.version === version);
    if (at === undefined) return true;
    const starts = own.filter(({ stored }) => stored.scheduledAt === at);
    const isGivenUp = ({ what, to }: EntryOf<'report'>) =>
      to === at && ['failed', 'abandoned'].includes(what);
    return (
      starts.some(({ end, stored }) => (end && !end.signal) || stored.resumed >= MOST_RESUMES) ||
      reportsOf.get(key)?.some(isGivenUp)
    );
  };
  return [...versions.values()]
    .map((ofKey) => ofKey.at(-1)!)
    .filter((last) => !isDone(last) && !wasLost(fleet, last, Infinity))
    .map(
      ({ key, version, times }) => `${key} v${version} ${JSON.stringify(times)} was left undone`,
    );
}

/** The instants that fell due while a version was certainly in force. */
function instantsOf({ times, doneAt, offsetMs }: Version, next: Version | undefined, fleet: Fleet) {
  const { at, periodMs, startAt } = times;
  if (doneAt === Infinity) return [];
  if (!periodMs) return at === undefined ? [] : [at];
  const first = startAt! + Math.ceil((doneAt + ESTIMATE_MS - startAt!) / periodMs) * periodMs;
  const last = next?.askedAt ?? fleet.endAt - offsetMs;
  return first > last ? [] : steps(first, last, periodMs);
}

/** Each occurrence that nothing kept from starting, with its run if it had one. */
function storedDutiesIn({
  versions,
  runs,
  fleet,
  room,
}: Pick<Evidence, 'versions' | 'runs' | 'fleet' | 'room'>) {
  const runsAt = groupBy(storedIn(runs), ({ key, stored }) => `${key} ${stored.scheduledAt}`);
  const dutyAt = (ofKey: Version[], own: Version, instant: number) => {
    const { key, version, times, offsetMs } = own;
    const { all, endedBy } = sharing(ofKey, version, instant);
    const dueAt = Math.max(instant, own.doneAt) + offsetMs;
    const startBy = Math.max(instant, own.doneAt + POLL_MS) + offsetMs + promptMsIn(fleet);
    const supersededAt = Math.min(
      endedBy?.askedAt ?? Infinity,
      instant + (times.periodMs ?? Infinity),
    );
    // An occurrence that may start a second late can be overtaken by then, but not in a calm fleet.
    const isInTime = Math.max(instant, own.doneAt + POLL_MS) + fleet.slackMs < supersededAt;
    const isCalm = fleet.isCalm(dueAt - POLL_MS, startBy);
    const isBound =
      (isCalm
        ? isInTime && (endedBy?.askedAt ?? Infinity) + offsetMs > startBy
        : startBy < supersededAt + offsetMs) &&
      fleet.wellSchedulers(dueAt, startBy).length > 0 &&
      fleet.unwellSchedulers(dueAt, startBy).length <= BACKUPS &&
      room.isAmple(dueAt - POLL_MS, startBy, 'stored') &&
      !fleet.mayBePaused({ name: key }, dueAt - POLL_MS, startBy) &&
      !fleet.mayBeLocked(key, dueAt, startBy, instant) &&
      !wasLost(fleet, all[0], startBy);
    return isBound ? { key, instant, startBy, run: runsAt.get(`${key} ${instant}`)?.[0] } : [];
  };
  return [...versions.values()].flatMap((ofKey) =>
    ofKey.flatMap((own) =>
      instantsOf(own, ofKey[own.version], fleet).flatMap((instant) => dutyAt(ofKey, own, instant)),
    ),
  );
}

export function storedNotOnTime(evidence: Evidence) {
  return storedDutiesIn(evidence)
    .filter(({ run, startBy }) => !run || run.at > startBy)
    .map(
      ({ key, instant, run }) =>
        `${key} for ${instant} ${run ? `started at ${run.at}` : 'never started'}`,
    );
}

/** Between two runs of one version. An event is as safe as its process, so all must have been well. */
export function storedVanished({ versions, history, runs, fleet }: Evidence) {
  const reportsOf = byKey(ofType(history, 'report'));
  const firstStarts = storedIn(runs).filter(({ stored }) => stored.resumed === 0);
  return [...byKey(firstStarts)].flatMap(([key, ofKey]) =>
    ofKey.slice(1).flatMap((run, index) => {
      const before = ofKey[index];
      const { periodMs } = versions.get(key)![run.stored.version - 1].times;
      const isJudged =
        periodMs &&
        before.stored.version === run.stored.version &&
        fleet.isCalm(before.at, run.at) &&
        !fleet.mayBePaused({ name: key }, before.at, run.at);
      if (!isJudged) return [];
      return steps(
        before.stored.scheduledAt + periodMs,
        run.stored.scheduledAt - periodMs,
        periodMs,
      )
        .filter((at) => !reportsOf.get(key)?.some(({ from, to }) => from <= at && at <= to))
        .map((at) => `${key} for ${at} neither started nor was reported`);
    }),
  );
}

export function storedFigures(evidence: Evidence) {
  const stored = storedIn(evidence.runs);
  const runsOf = byKey(stored);
  const edits = ofType(evidence.history, 'edit').filter(({ step }) => step === 'done');
  const isInRun = ({ key, at }: EntryOf<'edit'>) =>
    runsOf.get(key)?.some((run) => run.at < at && at < (run.end?.at ?? 0));
  return {
    'stored schedules, runs': stored.length,
    'stored schedules, bound to start at once': storedDutiesIn(evidence).length,
    'stored schedules, resumptions': stored.filter((run) => run.stored.resumed > 0).length,
    'stored schedules, edits': edits.length,
    'stored schedules, edits during a run': edits.filter(isInRun).length,
  };
}
