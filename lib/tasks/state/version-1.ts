import { DAY } from '../../support/duration.js';
import type { RunEnd, RunEntry } from '../history.js';
import {
  type Gap,
  gapsOf,
  holdsLock,
  type OpenRun,
  type RunStart,
  type TaskState,
} from './task-state.js';

// Format version 1 stored arrays. A replica that knows only those ignores further elements, and
// drops them when it writes. So while such replicas may be about, a record is its version 1 array
// with the whole of version 2 as one more element. An array without that element is migrated.

/** How long after its last write the older release can still be running, or be rolled back to. */
const COEXISTENCE_MS = 7 * DAY;

type StartFields = [
  owner: string,
  number: number,
  scheduledAt: number,
  startedAt: number,
  host: string,
  pid: number,
  seldom?: Partial<Pick<RunStart, 'trigger' | 'gaps'>>,
];
type StateFields = [
  version: 1,
  schedule: string,
  fence: number,
  claimed: number,
  accounted: number,
  runs: number,
  ended: number,
  noSuccessSince: number,
  holders: [start: StartFields, until: number, restored?: boolean][],
  seldom?: {
    overdue?: true | undefined;
    paused?: true | undefined;
    gaps?: readonly Gap[] | undefined;
    evicted?: readonly (Omit<OpenRun, 'trigger'> & Partial<OpenRun>)[] | undefined;
  },
  current?: TaskState,
];
type EntryFields = [
  version: 1,
  start: StartFields,
  status: RunEnd['status'],
  durationMs: number | null,
  seldom?: Pick<RunEnd, 'error' | 'output'>,
  current?: RunEntry,
];

export function isSharedWithVersion1(state: TaskState | undefined, now: number): boolean {
  return (state?.version1Until ?? 0) > now;
}

export function stateFromArray(fields: unknown[], now: number): TaskState {
  const [, key, fence, claimed, accounted, runs, ended, owed, holders, seldom = {}, current] =
    fields as StateFields;
  if (current) return current;
  const running = holders.map(([start, until, restored]): OpenRun => {
    return { ...startFrom(start), status: restored ? 'restored' : 'running', until };
  });
  const abandoned = (seldom.evicted ?? []).map((run): OpenRun => {
    return { ...run, trigger: run.trigger ?? 'schedule', status: 'abandoned' };
  });
  return {
    v: 2,
    schedule: key === '' ? undefined : { key, since: 0 },
    countsAfter: 0,
    claimed,
    accounted,
    mode: seldom.paused ? 'paused' : 'active',
    health: owed === 0 ? 'ok' : seldom.overdue ? 'overdue' : 'owed',
    noSuccessSince: owed || undefined,
    fence,
    runs,
    ended,
    open: [...running, ...abandoned],
    gaps: seldom.gaps,
    version1Until: Math.floor(now) + COEXISTENCE_MS,
  };
}

export function stateToArray(state: TaskState): StateFields {
  const { schedule, fence, countsAfter, runs, ended, noSuccessSince = 0, open } = state;
  const evicted = open.filter((run) => !holdsLock(run));
  const seldom = {
    overdue: state.health === 'overdue' || undefined,
    paused: state.mode === 'paused' || undefined,
    gaps: knownGaps(gapsOf(state)),
    evicted: evicted.length > 0 ? evicted : undefined,
  };
  return [
    1,
    schedule?.key ?? '',
    fence,
    Math.max(state.claimed, countsAfter),
    Math.max(state.accounted, countsAfter),
    runs,
    ended,
    noSuccessSince,
    open.filter(holdsLock).map((run) => [startTo(run), run.until, run.status === 'restored']),
    seldom,
    state,
  ];
}

export function entryFromArray(fields: unknown[]): RunEntry {
  const [, start, status, durationMs, seldom, current] = fields as EntryFields;
  const end = { status, durationMs: durationMs ?? undefined, ...seldom };
  return current ?? { v: 2, start: startFrom(start), end };
}

export function entryToArray(entry: RunEntry): EntryFields {
  const { status, durationMs = null, error, output } = entry.end;
  return [1, startTo(entry.start), status, durationMs, { error, output }, entry];
}

function startFrom([
  owner,
  number,
  scheduledAt,
  startedAt,
  host,
  pid,
  seldom,
]: StartFields): RunStart {
  const { trigger = 'schedule', gaps } = seldom ?? {};
  return { owner, number, scheduledAt, startedAt, host, pid, trigger, gaps };
}

function startTo(run: RunStart): StartFields {
  const { owner, number, scheduledAt, startedAt, host, pid, trigger, gaps } = run;
  return [owner, number, scheduledAt, startedAt, host, pid, { trigger, gaps: knownGaps(gaps) }];
}

function knownGaps(gaps: readonly Gap[] | undefined): Gap[] | undefined {
  return gaps?.filter(({ reason }) => reason !== 'rescheduled');
}
