import { type Entry, type Instants, ofType } from '../history.js';
import { DETECTION_MS, type Fleet, HEARTBEAT_MS, type Pause, type Process } from './fleet.js';
import { label } from './occurrences.js';
import { byKey, isScheduled, type Run } from './runs.js';
import { endOfStretch, meets } from './spans.js';

type Evidence = { history: Entry[]; runs: Run[]; fleet: Fleet };

/** A change of schedule may lengthen the wait between two runs by this factor. */
const LONGEST_STRETCH = 1.5;

const includes = ({ periodMs, offsetMs }: Instants, at: number) => at % periodMs === offsetMs;

function aliveIn(fleet: Fleet, from: number, to: number): Process[] {
  return fleet.processes.filter(({ at, forgottenAt }) => at <= to && from <= forgottenAt);
}

/** A replica declares its schedules with its first heartbeat, which trouble can put off. */
function declaredBy({ at, unwell }: Process): number {
  return endOfStretch(unwell, at);
}

export function followedOldSchedule({ runs, fleet }: Evidence) {
  const changing = new Set(fleet.processes.flatMap(({ schedules = {} }) => Object.keys(schedules)));
  return runs
    .filter((run) => changing.has(run.key) && isScheduled(run))
    .filter(({ key, at, scheduledAt }) => {
      const from = scheduledAt! - HEARTBEAT_MS;
      const latest = fleet.wellSchedulers(from, at).at(-1);
      if (!latest || fleet.wasRepairing(from, at)) return false;
      return !aliveIn(fleet, from, at)
        .filter((process) => fleet.schedulers.includes(process) && declaredBy(process) >= latest.at)
        .some(({ schedules }) => includes(schedules![key], scheduledAt!));
    })
    .map((run) => `${label(run)} is on no schedule that could have been in force`);
}

/** Between two occurrences that ran or were reported, with none in between. */
export function stretchedWaits({ history, runs, fleet }: Evidence) {
  const reports = ofType(history, 'report').filter(({ what }) => what !== 'rescheduled');
  const started = runs
    .filter(isScheduled)
    .map(({ key, scheduledAt }) => ({ key, from: scheduledAt!, to: scheduledAt! }));
  const accounts = byKey([...started, ...reports].sort((a, b) => a.from - b.from));
  return Object.keys(fleet.schedulers[0]?.schedules ?? {}).flatMap((key) => {
    let last = accounts.get(key)?.[0].to ?? 0;
    return (accounts.get(key) ?? []).flatMap(({ from, to }) => {
      const previous = last;
      last = Math.max(last, to);
      const periods = aliveIn(fleet, previous - DETECTION_MS, from + DETECTION_MS).map(
        ({ schedules }) => schedules?.[key].periodMs ?? 0,
      );
      const isStretched = from - previous > LONGEST_STRETCH * Math.max(...periods);
      if (!isStretched || periods.length === 0) return [];
      if (fleet.mayBePaused({ name: key }, previous, from)) return [];
      if (fleet.wasRepairing(previous, from) && !fleet.isCalm(previous, from)) return [];
      return `${label({ key, scheduledAt: previous })} was followed by nothing for ${from - previous} ms`;
    });
  });
}

export function robbedProduction({ runs, fleet }: Evidence) {
  return runs
    .filter((run) => isScheduled(run) && fleet.processOf(run.pid)?.environment === 'staging')
    .filter(
      ({ at, scheduledAt }) => fleet.wellSchedulers(scheduledAt! - HEARTBEAT_MS, at).length > 0,
    )
    .filter(({ pid, at }) => !hasBootedIntoLoss(fleet, pid, at))
    .map((run) => `${label(run)} ran on staging, pid ${run.pid}, although production was well`);
}

export function ranWhilePaused({ runs, fleet }: Evidence) {
  const isWithin = ({ sure }: Pause, { scheduledAt, stored, at }: Run) =>
    sure.from < (scheduledAt ?? stored!.scheduledAt) && at < sure.to;
  return runs
    .filter((run) => (isScheduled(run) || run.stored) && !hasBootedIntoLoss(fleet, run.pid, run.at))
    .filter((run) =>
      fleet.pausesOf(run.key).some((pause) => isWithin(pause, run) && isKept(fleet, pause, run)),
    )
    .map((run) => `${label(run)} ran on pid ${run.pid} while it was paused`);
}

/** A pause outlives a loss of data if a replica knew of it and was there to put it back. */
function isKept(fleet: Fleet, { key, from, sure }: Pause, run: Run): boolean {
  if (run.stored && key === run.key) return !fleet.lostDataIn(from, run.at);
  return fleet.losses
    .filter((at) => from <= at && at <= run.at)
    .every((at) => {
      const [before, after] = [at - HEARTBEAT_MS, at + HEARTBEAT_MS];
      const keepers = fleet.wellSchedulers(sure.from, after);
      const isAware = run.at > after || keepers.some(({ pid }) => pid === run.pid);
      return sure.from < before && keepers.length > 0 && isAware;
    });
}

/** A process that has never seen the store with its data cannot know what was in it. */
function hasBootedIntoLoss(fleet: Fleet, pid: number, at: number): boolean {
  const process = fleet.processOf(pid);
  if (!process) return false;
  const joining = [{ from: process.at, to: declaredBy(process) }];
  return fleet.losses.some(
    (lostAt) => meets(joining, lostAt, lostAt + DETECTION_MS) && at < lostAt + DETECTION_MS,
  );
}
