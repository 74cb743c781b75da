import { HOLDER_DIED, MISS_CAUSES } from '../../../support/skip-reasons.js';
import type { HistoryRow } from '../../api-types.js';
import { duration, legible, plural, timestamp } from '../format.js';
import { HeadRow } from './lists.js';
import { RunTexts } from './run-notes.js';
import { Status, statusOf } from './status.js';
import { ReleaseButton, type Subject } from './task-buttons.js';

const REASONS: Record<NonNullable<HistoryRow['reason']>, string> = {
  overlap: 'an earlier run held the lock',
  'no-room': 'an earlier occurrence still waited for room',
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

const COLUMNS = ['Result', 'Scheduled for', 'Started', 'Duration', 'Trigger', 'Host'];

interface Props {
  readonly task: Subject;
  readonly now: number;
  readonly zone: string;
}

export function History(props: Props & { history: readonly HistoryRow[]; isFiltered: boolean }) {
  const { history, isFiltered, task, zone } = props;
  return (
    <section class="card">
      <div class="card-head">
        <h2>{isFiltered ? 'Failures' : 'History'}</h2>
        <small>Newest first, in {zone}</small>
      </div>
      {history.length === 0 ? (
        <p class="empty">{task.storeError ?? 'None is on record.'}</p>
      ) : (
        <table class="history">
          <HeadRow columns={COLUMNS} />
          {history.map((row) => (
            <Entry key={keyOf(row)} {...props} row={row} />
          ))}
        </table>
      )}
    </section>
  );
}

function keyOf({ runId, status, reason, firstScheduledAt, host, pid }: HistoryRow): string {
  return runId ?? `${status} ${reason} ${firstScheduledAt} ${host} ${pid}`;
}

function Entry(props: Props & { row: HistoryRow }) {
  const { row, zone } = props;
  return (
    <tbody>
      {row.afterGap && (
        <tr class="break">
          <td colSpan={COLUMNS.length}>
            An earlier failure. The runs in between are no longer kept.
          </td>
        </tr>
      )}
      <tr>
        <td>
          <Status is={statusOf(row)} />
        </td>
        <td>
          <time dateTime={row.scheduledAt}>{timestamp(row.scheduledAt, zone)}</time>
        </td>
        {row.runId ? <RunCells run={row} /> : <td colSpan={4}>{explainGap(row, zone)}</td>}
      </tr>
      <Notes {...props} />
    </tbody>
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

function Notes({ row, task, now, zone }: Props & { row: HistoryRow }) {
  // A row for skipped occurrences gives its reason in place of a run's cells.
  const remarks = row.runId ? remarksOn(row, zone) : [];
  const hasTexts = row.error || row.output || row.checkpoint !== undefined;
  const isOneOfMany = task.holders.length > 1 && row.status === 'running';
  if (!hasTexts && !isOneOfMany && remarks.length === 0) return null;
  return (
    <tr class="notes">
      <td colSpan={COLUMNS.length}>
        {remarks.map((remark) => (
          <small class="lines">{remark}</small>
        ))}
        <RunTexts row={row} />
        {isOneOfMany && (
          <ReleaseButton
            task={task}
            holder={holderOf(row, now)}
            look="small"
            subject={`run ${row.runId}`}
          />
        )}
      </td>
    </tr>
  );
}

/** The latest start of a run that is under way. */
function holderOf(run: HistoryRow, now: number) {
  const { host, pid, startedAt } = run.resumptions?.at(-1) ?? run;
  return { runId: run.runId!, host: host!, pid: pid!, ageMs: now - Date.parse(startedAt!) };
}

function remarksOn(
  { status, reason, error, resumptions = [] }: HistoryRow,
  zone: string,
): string[] {
  const remarks = resumptions.map(
    ({ cause, startedAt, host, pid, checkpoint }) =>
      `Resumed after ${CAUSES[cause]}: ${timestamp(startedAt, zone)} on ${host}, pid ${pid}` +
      (checkpoint ? `, from the checkpoint ${legible(checkpoint)}` : '.'),
  );
  if (status === 'interrupted') remarks.push('It was cut short, and waits to be resumed.');
  if (status === 'abandoned' && !error) remarks.push('Its lock ended before it left a result.');
  if (reason === 'replaced') remarks.push(`It was stopped: ${REASONS[reason]}.`);
  else if (reason) remarks.push(`Nothing was queued: ${REASONS[reason]}.`);
  return remarks;
}

function explainGap(gap: HistoryRow, zone: string): string {
  const { count = 1, firstScheduledAt, holder, host, pid } = gap;
  if (gap.status === 'rescheduled') {
    const from = gap.previousSchedule ? ` from ${gap.previousSchedule}` : '';
    const times = count > 1 ? `, the last of ${count} changes` : '';
    return `The schedule changed${from} to ${gap.schedule}${times}.`;
  }
  const since = count > 1 ? ` from ${timestamp(firstScheduledAt!, zone)} on` : '';
  const who = holder && ` (${holder.host}, pid ${holder.pid}, for ${duration(holder.ageMs)})`;
  const where = host ? `, on ${host} (pid ${pid})` : '';
  return `${plural(count, 'occurrence')}${since}${where}: ${whyNotRun(gap)}${who ?? ''}.`;
}

function whyNotRun({ reason, cause, holderDied }: HistoryRow): string {
  if (holderDied) return HOLDER_DIED;
  if (reason) return REASONS[reason];
  return cause ? MISS_CAUSES[cause] : 'no run started in time';
}
