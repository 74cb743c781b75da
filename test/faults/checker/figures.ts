import { ofType } from '../history.js';
import { overlaps } from './exclusion.js';
import type { Evidence } from './index.js';
import { type Dispatch, identities } from './jobs.js';
import { LEADER } from './leaders.js';
import { resumableIn } from './resumptions.js';
import { groupBy } from './runs.js';

/** How much was put to the test. A pass means little unless these are well above zero. */
export function figuresOf(evidence: Evidence) {
  const { history, runs, occurrences, dispatches, duties, calls, fleet } = evidence;
  const faults = ofType(history, 'fault');
  const unstarted = occurrences.filter((occurrence) => occurrence.runs.length === 0);
  const reports = unstarted.flatMap((occurrence) => [...occurrence.reports].slice(0, 1));
  return {
    seconds: Math.round((history.at(-1)!.at - history[0].at) / 1000),
    faults: faults.length,
    ...tally(faults.map(({ kind }) => `faults, ${kind}`)),
    occurrences: occurrences.length,
    'occurrences, started': occurrences.length - unstarted.length,
    ...tally(reports.map(([what]) => `occurrences, not started, ${what}`)),
    ...tally(duties.map(({ when }) => `occurrences, bound to start ${when}`)),
    ...tally(calls.map(({ kind, outcome }) => `calls, ${kind}, ${outcome ?? 'no answer'}`)),
    'reports found only in the history': reports.filter(([, from]) => from === 'history').length,
    'runs under a lock or by hand': runs.filter((run) => run.token && !run.scheduledAt).length,
    'runs cut short by a kill': runs.filter((run) => !run.end).length,
    'runs that lost their lease': runs.filter((run) => run.end?.signal === 'LOCK_LOST').length,
    'runs that were replaced': runs.filter((run) => run.end?.signal === 'RUN_REPLACED').length,
    'runs that outlasted their lease in a blocked loop': ofType(history, 'blocked').flatMap(
      ({ of, at, lastsMs }) =>
        runs.filter(
          ({ key, pid, at: startedAt, heldUntil = 0 }) =>
            pid === of && startedAt < at && heldUntil > at && lastsMs > fleet.leaseOf(key),
        ),
    ).length,
    'resumable occurrences': resumableIn(runs).length,
    resumptions: runs.filter((run) => run.resumed).length,
    'resumptions from a checkpoint': runs.filter((run) => run.checkpoint).length,
    'resumable occurrences given up': ofType(history, 'report').filter(
      ({ what }) => what === 'given-up',
    ).length,
    'terms of a leader': runs.filter(({ key }) => key === LEADER).length,
    'backfilled runs': runs.filter((run) => run.backfill).length,
    overlaps: overlaps(runs).length,
    dispatches: dispatches.length,
    'dispatches with no answer': dispatches.filter(({ outcome }) => !outcome).length,
    'job runs': runs.filter((run) => run.payload).length,
    'ordered jobs that waited for another': waitsIn(dispatches),
    'unique identities': identities(dispatches, 'unique').length,
    'ordered identities': identities(dispatches, 'ordered').length,
    'runs under a limit or a rate': evidence.runs.filter(({ key }) => /^(limited|rated)/.test(key))
      .length,
    'debounced identities': identities(dispatches, 'debounced').length,
  };
}

function waitsIn(dispatches: Dispatch[]): number {
  const hasWaited = (all: Dispatch[], { resolvedAt, runs: [run] }: Dispatch) =>
    all.some(({ runs: [other] }) => resolvedAt < other?.end?.at && other.end!.at <= run?.at);
  return identities(dispatches, 'ordered').flatMap((all) =>
    all.filter((one) => hasWaited(all, one)),
  ).length;
}

function tally(labels: string[]): Record<string, number> {
  const groups = groupBy(labels, (label) => label);
  return Object.fromEntries([...groups].map(([label, all]) => [label, all.length]).sort());
}
