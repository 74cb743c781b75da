import type { HistoryRow, TaskRow } from '../tasks/registry/row-types.js';
import { formatDuration } from '../support/duration.js';
import { describeProgress, isUnfinished } from './backfill.js';
import type { Invocation } from './commands.js';
import { noteReach } from './reach.js';

const HEAD = ['Task', 'Schedule', 'Zone', 'Next run (UTC)', 'Last run', 'Lock'];

export async function list(invocation: Invocation): Promise<boolean> {
  const { registry, scheduler, terminal, flags } = invocation;
  const rows = await registry.list();
  const now = scheduler.runtime.backend().session.now();
  terminal.print(flags.json ? JSON.stringify(rows, null, 2) : await tableOf(rows, now));
  noteReach(invocation);
  const errors = new Set(rows.flatMap((row) => row.storeError ?? []));
  for (const error of errors) terminal.warn(`error: ${error}`);
  return errors.size === 0;
}

async function tableOf(rows: TaskRow[], now: number): Promise<string> {
  if (rows.length === 0) return 'No tasks are defined.';
  const { default: Table } = await import('cli-table3');
  const table = new Table({ head: HEAD, style: { head: [], border: [] } });
  for (const row of rows) {
    table.push([
      lines(row.name, row.description),
      lines(row.schedule, row.expression),
      row.timezone,
      lines(nextRunOf(row, now), ...waitingWorkOf(row)),
      lines(row.lastRun && lastRunOf(row.lastRun), row.overdueSince && 'overdue'),
      lockOf(row),
    ]);
  }
  return table.toString();
}

function nextRunOf({ nextRunAt, paused, inMaintenance }: TaskRow, now: number): string {
  if (nextRunAt === null) return 'never';
  const wait = `in ${formatDuration(Math.max(Date.parse(nextRunAt) - now, 0))}`;
  const remark = inMaintenance ? 'in maintenance' : paused ? 'paused' : wait;
  return lines(shortTime(nextRunAt), remark);
}

function waitingWorkOf({ queuedAt, backfills }: TaskRow): string[] {
  return [
    ...(queuedAt ? [`queued: ${shortTime(queuedAt)}`] : []),
    ...backfills.filter(isUnfinished).map((row) => `backfill: ${describeProgress(row)}`),
  ];
}

function lastRunOf({ status, reason, givenUp, resumed }: HistoryRow): string {
  const ending = givenUp ? 'given up' : reason === 'replaced' ? reason : status;
  return lines(ending, resumed ? `resumed ${resumed === 1 ? 'once' : `${resumed} times`}` : null);
}

function lockOf({ holder, lastRun, storeError }: TaskRow): string {
  if (!holder && lastRun?.status === 'interrupted') return 'kept until resumed';
  if (!holder) return storeError ? 'unknown' : 'free';
  return lines(`held for ${formatDuration(holder.ageMs)}`, `${holder.host}, pid ${holder.pid}`);
}

function shortTime(iso: string): string {
  return iso.slice(0, 19).replace('T', ' ');
}

function lines(...texts: (string | null | undefined)[]): string {
  return texts.filter(Boolean).join('\n');
}
