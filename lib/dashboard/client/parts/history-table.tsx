import type { HistoryRow } from '../../api-types.js';
import { duration, moment, plural } from '../format.js';
import { Status, statusOf } from './status.js';

const REASONS: Record<NonNullable<HistoryRow['reason']>, string> = {
  overlap: 'an earlier run held the lock',
  'already-claimed': 'another replica had claimed it',
  paused: 'the task was paused',
  maintenance: 'maintenance mode was on',
  environment: 'the task is not for this environment',
  filter: 'a when() or skip() filter declined',
  'filter-error': 'a when() or skip() filter threw',
  'job-dropped': 'another job of the same identity stood in for its job',
  replaced: 'a newer occurrence took its place',
  'no-replica': 'no replica took the request',
  'store-unavailable': 'the store was unavailable',
  'shutting-down': 'the replica was shutting down',
};

const TRIGGERS = {
  schedule: 'Schedule',
  'catch-up': 'Catch-up',
  backfill: 'Backfill',
  manual: 'By hand',
};

const CAUSES = {
  died: 'its process died',
  shutdown: 'a shutdown',
  'lock-lost': 'it lost its lock',
};

export function HistoryTable({ history, now }: { history: readonly HistoryRow[]; now: number }) {
  return (
    <table class="history">
      <thead>
        <tr>
          <th>Result</th>
          <th>Scheduled for</th>
          <th>Started</th>
          <th>Duration</th>
          <th>Trigger</th>
          <th>Host</th>
        </tr>
      </thead>
      {history.map((row) => (
        <tbody key={row.runId ?? `${row.status} ${row.reason} ${row.firstScheduledAt}`}>
          <tr>
            <td>
              <Status is={statusOf(row)} />
            </td>
            <td>
              <time dateTime={row.scheduledAt}>{moment(row.scheduledAt, now)}</time>
            </td>
            {row.runId ? <RunCells run={row} /> : <td colSpan={4}>{explainGap(row, now)}</td>}
          </tr>
          <Notes row={row} now={now} />
        </tbody>
      ))}
    </table>
  );
}

function RunCells({ run }: { run: HistoryRow }) {
  const lateness = Date.parse(run.startedAt!) - Date.parse(run.scheduledAt);
  return (
    <>
      <td data-label="Started" title={run.startedAt}>
        {lateness > 0 ? `${duration(lateness)} later` : 'On time'}
      </td>
      <td data-label="Duration">{run.durationMs === undefined ? '–' : duration(run.durationMs)}</td>
      <td data-label="Trigger">{TRIGGERS[run.trigger ?? 'schedule']}</td>
      <td data-label="Host" title={`Run ${run.runId}`}>
        {run.host} <small>pid {run.pid}</small>
      </td>
    </>
  );
}

function Notes({ row, now }: { row: HistoryRow; now: number }) {
  const { error, output } = row;
  // A row for skipped occurrences gives its reason in place of a run's cells.
  const remarks = row.runId ? remarksOn(row, now) : [];
  if (!error && !output && remarks.length === 0) return null;
  return (
    <tr class="notes">
      <td colSpan={6}>
        {remarks.map((remark) => (
          <div>
            <small>{remark}</small>
          </div>
        ))}
        {error && <pre class="error">{error}</pre>}
        {output && (
          <details>
            <summary class="line">
              Output <code>{output.trimEnd().split('\n').at(-1)}</code>
            </summary>
            <pre tabIndex={0}>{output}</pre>
          </details>
        )}
      </td>
    </tr>
  );
}

function remarksOn({ status, reason, resumptions = [] }: HistoryRow, now: number): string[] {
  const remarks = resumptions.map(
    ({ cause, startedAt, host, pid }) =>
      `Resumed after ${CAUSES[cause]}: ${moment(startedAt, now)} on ${host}, pid ${pid}.`,
  );
  if (status === 'interrupted') remarks.push('It was cut short, and waits to be resumed.');
  if (status === 'abandoned') remarks.push('Its lock ended before it left a result.');
  if (reason === 'replaced') remarks.push(`It was stopped: ${REASONS[reason]}.`);
  else if (reason) remarks.push(`Nothing was queued: ${REASONS[reason]}.`);
  return remarks;
}

function explainGap(gap: HistoryRow, now: number): string {
  const { count = 1, firstScheduledAt, reason, holder } = gap;
  if (gap.status === 'rescheduled') {
    const from = gap.previousSchedule ? ` from ${gap.previousSchedule}` : '';
    const times = count > 1 ? `, the last of ${count} changes` : '';
    return `The schedule changed${from} to ${gap.schedule}${times}.`;
  }
  const since = count > 1 ? ` from ${moment(firstScheduledAt!, now)} on` : '';
  const why = reason ? REASONS[reason] : 'no replica started in time';
  const who = holder && ` (${holder.host}, pid ${holder.pid}, for ${duration(holder.ageMs)})`;
  return `${plural(count, 'occurrence')}${since}: ${why}${who ?? ''}.`;
}
