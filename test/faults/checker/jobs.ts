import { type Entry, type EntryOf, ofType } from '../history.js';
import { byKey, groupBy, type Run, startedHolding } from './runs.js';

/** One call of `add()`, and the runs of its payload. */
export type Dispatch = EntryOf<'dispatch'> & {
  key: string;
  /** Absent if the call failed or its process died. The payload may then land at any time. */
  outcome?: string | undefined;
  resolvedAt: number;
  runs: Run[];
};

type Kind = 'unique' | 'debounced' | 'ordered';
type Evidence = { dispatches: Dispatch[] };

export function dispatchesIn(history: Entry[], runs: Run[]): Dispatch[] {
  const answers = new Map(ofType(history, 'dispatched').map((entry) => [entry.payload, entry]));
  const runsOf = groupBy(runs, (run) => run.payload);
  return ofType(history, 'dispatch').map((entry) => ({
    ...entry,
    key: `${entry.job}/${entry.id}`,
    outcome: answers.get(entry.payload)?.outcome,
    resolvedAt: answers.get(entry.payload)?.at ?? Infinity,
    runs: runsOf.get(entry.payload) ?? [],
  }));
}

/** The dispatches of each identity of one kind of job. */
export function identities(dispatches: Dispatch[], kind: Kind) {
  return [...byKey(dispatches.filter(({ job }) => job.startsWith(kind))).values()];
}

/** A probe would pass for a debounced job's last payload, so those get none. */
export function identitiesToProbe(history: Entry[]) {
  const dispatches = dispatchesIn(history, []).filter(({ job }) => !job.startsWith('debounced'));
  return [...byKey(dispatches).values()].map(([{ job, id }]) => ({ job, id }));
}

const hasFinished = ({ runs }: Dispatch) => runs.some((run) => run.end);
/** Of two calls that were under way together, either may count as the later. */
const isBefore = (a: Dispatch, b: Dispatch) => a.resolvedAt < b.at || b.follows === a.payload;

export function stuckClaims({ dispatches }: Evidence) {
  return identities(dispatches, 'unique')
    .filter((all) => !all.some(({ isProbe, outcome }) => isProbe && outcome === 'queued'))
    .map(([{ key }]) => `${key} took no new job after the queue was drained`);
}

export function queuedTwice({ dispatches }: Evidence) {
  return identities(dispatches, 'unique').flatMap((all) => {
    const queued = all.filter(({ outcome }) => outcome === 'queued');
    const isWaiting = (first: Dispatch, second: Dispatch) =>
      isBefore(first, second) && second.resolvedAt < first.runs[0]?.at;
    return queued
      .filter((second) => queued.some((first) => isWaiting(first, second)))
      .map(({ key, payload }) => `${key}: ${payload} was queued while another job waited`);
  });
}

export function lostLastPayloads({ dispatches }: Evidence) {
  return identities(dispatches, 'debounced').flatMap((all) => {
    const finished = all.filter(hasFinished);
    const lost = all.findLast(
      (dispatch) => dispatch.outcome && finished.every((other) => isBefore(other, dispatch)),
    );
    return lost ? `${lost.key}: neither ${lost.payload} nor a newer payload ran` : [];
  });
}

export function ranOutOfOrder({ dispatches }: Evidence, kind: Kind = 'debounced') {
  const starts = ({ runs }: Dispatch) => runs.filter(startedHolding).map((run) => run.at);
  const ranAfter = (older: Dispatch, newer: Dispatch) =>
    isBefore(older, newer) && Math.max(...starts(older)) > Math.min(...starts(newer));
  return identities(dispatches, kind).flatMap((all) =>
    all
      .filter((older) => all.some((newer) => ranAfter(older, newer)))
      .map(({ key, payload }) => `${key}: ${payload} ran after a newer payload`),
  );
}

export function strandedJobs({ history }: { history: Entry[] }) {
  return ofType(history, 'left-in-queue').flatMap(({ jobs }) => jobs);
}

export function lostJobs({ dispatches }: Evidence) {
  return dispatches
    .filter(({ job, outcome }) => outcome === 'queued' && !job.startsWith('debounced'))
    .filter((dispatch) => !hasFinished(dispatch))
    .map(({ key, payload }) => `${key}: ${payload} was queued and never ran to its end`);
}
