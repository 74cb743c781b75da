import { hostname } from 'node:os';
import { type ArrayFormat, FORMAT_VERSION } from '../record-format.js';
import type { RunEnd, RunEntry } from './run-history.js';
import type { RunHolder, RunStart, TaskRecord } from './task-record.js';

// Each array has its fixed fields first. What is seldom set follows in an object, if any of it is.

type StartFields = [
  owner: string,
  number: number,
  scheduledAt: number,
  startedAt: number,
  host: string,
  pid: number,
  seldom?: Pick<RunStart, 'trigger' | 'gaps'>,
];
type HolderFields = [start: StartFields, until: number, restored?: true];
type TaskFields = [
  version: number,
  schedule: string,
  fence: number,
  claimed: number,
  accounted: number,
  runs: number,
  ended: number,
  owedSince: number,
  holders: HolderFields[],
  seldom?: Pick<TaskRecord, 'overdue' | 'paused' | 'gaps' | 'evicted'>,
];
type EntryFields = [
  version: number,
  start: StartFields,
  status: RunEnd['status'],
  durationMs: number | null,
  seldom?: Pick<RunEnd, 'error' | 'output' | 'reason'>,
];

export const HOST = hostname();
const QUOTED_HOST = JSON.stringify(HOST);

export const taskFormat: ArrayFormat<TaskRecord> = {
  encode(record) {
    const { overdue, paused, gaps, evicted } = record;
    const hasSeldom = overdue ?? paused ?? gaps ?? evicted;
    const seldom = hasSeldom ? `,${JSON.stringify({ overdue, paused, gaps, evicted })}` : '';
    return [
      `[${FORMAT_VERSION},"${record.schedule}"`,
      record.fence,
      record.claimed,
      record.accounted,
      record.runs,
      record.ended,
      record.owedSince ?? 0,
      `[${holdersText(record.holders)}]${seldom}]`,
    ].join();
  },

  decode(fields: TaskFields) {
    const [, schedule, fence, claimed, accounted, runs, ended, owedSince, holders, seldom] = fields;
    return {
      v: FORMAT_VERSION,
      fence,
      holders: holders.map(holderFrom),
      schedule,
      claimed,
      accounted,
      runs,
      ended,
      owedSince: owedSince || undefined,
      overdue: seldom?.overdue,
      paused: seldom?.paused,
      gaps: seldom?.gaps,
      evicted: seldom?.evicted,
    };
  },
};

export const entryFormat: ArrayFormat<RunEntry> = {
  encode({ start, end: { status, durationMs, error, output, reason } }) {
    const seldom =
      (error ?? output ?? reason) === undefined
        ? ''
        : `,${JSON.stringify({ error, output, reason })}`;
    return `[${FORMAT_VERSION},${startText(start)},"${status}",${durationMs ?? null}${seldom}]`;
  },

  decode([, start, status, durationMs, seldom]: EntryFields) {
    const end = { status, durationMs: durationMs ?? undefined, ...seldom };
    return { v: FORMAT_VERSION, start: holderFrom([start, 0]), end };
  },
};

function holdersText(holders: readonly RunHolder[]): string {
  let text = '';
  for (const holder of holders) {
    text += `${text && ','}[${startText(holder)},${holder.until}${holder.restored ? ',true' : ''}]`;
  }
  return text;
}

// Owner ids are URL-safe, so they need no escaping.
function startText(run: RunStart): string {
  const { owner, number, scheduledAt, startedAt, pid, trigger, gaps } = run;
  const host = run.host === HOST ? QUOTED_HOST : JSON.stringify(run.host);
  const seldom = (trigger ?? gaps) ? `,${JSON.stringify({ trigger, gaps })}` : '';
  return [`["${owner}"`, number, scheduledAt, startedAt, host, `${pid}${seldom}]`].join();
}

function holderFrom([start, until, restored]: HolderFields): RunHolder {
  const [owner, number, scheduledAt, startedAt, host, pid, seldom] = start;
  const { trigger, gaps } = seldom ?? {};
  return { owner, until, restored, number, scheduledAt, startedAt, host, pid, trigger, gaps };
}
