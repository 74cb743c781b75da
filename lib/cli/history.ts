import type { Zone } from '../calendar/zone-offsets.js';
import { formatDuration } from '../support/duration.js';
import { formatFailure } from '../support/failure.js';
import { HOLDER_DIED, MISS_CAUSES, SKIP_REASONS } from '../support/skip-reasons.js';
import type { HistoryRow } from '../tasks/registry/row-types.js';
import type { Invocation } from './invocation.js';
import { lookUpTask, noteReach } from './reach.js';
import { lines, printRows, timeIn, zoneOf } from './table.js';

export async function history(invocation: Invocation): Promise<boolean> {
  const { registry, schedules, scheduler, args, flags } = invocation;
  const [name, id] = args as [string, string?];
  const zone = zoneOf(flags);
  if (id === undefined) await lookUpTask(invocation);
  noteReach({ ...invocation, name: id === undefined ? name : undefined });
  const options = { only: flags.failed ? 'failed' : undefined } as const;
  const rows = await (id === undefined
    ? registry.history(name, options)
    : schedules.history(await scheduler.handlers.catalog.find(name), id, options));
  const ifEmpty = flags.failed ? 'The history has no failure.' : 'The history is empty.';
  await printRows(invocation, rows, ifEmpty, () => describeAll(rows, zone));
  return true;
}

function describeAll(rows: readonly HistoryRow[], zone: Zone): string {
  const firstOlder = rows.find((row) => row.afterGap);
  return lines(
    `Newest first, in ${zone.name}:`,
    ...rows.flatMap((row) => [
      row === firstOlder && 'Of earlier runs, only these failures are kept:',
      `${timeIn(zone, row.scheduledAt)}  ${row.status.padEnd(11)}  ${summaryOf(row, zone)}`,
      detailsOf(row, zone).replace(/^(?=.)/gm, '    '),
    ]),
  );
}

function summaryOf(row: HistoryRow, zone: Zone): string {
  const { count = 1, durationMs, trigger, reason, cause } = row;
  const parts = [
    count > 1 && `${count} times since ${timeIn(zone, row.firstScheduledAt!)}`,
    reason && (row.holderDied ? HOLDER_DIED : SKIP_REASONS[reason]),
    cause && MISS_CAUSES[cause],
    row.schedule && `from ${row.previousSchedule ?? 'another schedule'} to ${row.schedule}`,
    durationMs !== undefined && formatDuration(durationMs),
    trigger !== 'schedule' && trigger,
    row.host && `on ${row.host} (pid ${row.pid})`,
    row.runId && `run ${row.runId}`,
  ];
  return parts.filter(Boolean).join(', ');
}

function detailsOf(row: HistoryRow, zone: Zone): string {
  const { error, failure, output, holder, checkpoint, resumptions = [] } = row;
  return lines(
    holder && `In the way: run ${holder.runId} on ${holder.host} (pid ${holder.pid})`,
    ...resumptions.map(
      ({ startedAt, host, pid, cause, checkpoint: from }) =>
        `Resumed at ${timeIn(zone, startedAt)} on ${host} (pid ${pid}), after: ${cause}` +
        (from ? `, from: ${from}` : ''),
    ),
    checkpoint !== undefined && `Checkpoint: ${JSON.stringify(checkpoint)}`,
    // The row's error also says whether the run was given up.
    failure ? formatFailure({ ...failure, message: error! }) : error,
    output && `Output:\n${output.trimEnd()}`,
  );
}
