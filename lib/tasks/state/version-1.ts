import { cleanOutput, cleanText } from '../../support/clean-text.js';
import type { Gap, OpenRun, RunEnd, RunEntry, RunStart, TaskState } from './task-state.js';

// Release 0.1 stored these arrays. They are converted when they are read, and never written.
// Release 0.2 kept to them for a while, with the whole of version 2 as one more element.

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
  current?: TaskState & { readonly version1Until?: number | undefined },
];
type EntryFields = [
  version: 1,
  start: StartFields,
  status: RunEnd['status'],
  durationMs: number | null,
  seldom?: Pick<RunEnd, 'error' | 'output'>,
  current?: RunEntry,
];

export function stateFromArray(fields: unknown[]): TaskState {
  const [, key, fence, claimed, accounted, runs, ended, owed, holders, seldom = {}, current] =
    fields as StateFields;
  if (current) return { ...current, ...{ version1Until: undefined } };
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
  };
}

export function entryFromArray(fields: unknown[]): RunEntry {
  const [, start, status, durationMs, seldom, current] = fields as EntryFields;
  const { error, output } = seldom ?? {};
  // Version 1 stored text as it came.
  const text = { error: error && cleanText(error), output: output && cleanOutput(output) };
  const end = { status, durationMs: durationMs ?? undefined, ...text };
  return current ?? { v: 2, start: startFrom(start), end };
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
