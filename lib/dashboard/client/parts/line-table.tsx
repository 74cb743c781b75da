import { attemptInWords, causeInWords } from '../../../steering/wording.js';
import type { LineRow } from '../../api-types.js';
import { count, elapsed, legible, moment, relative } from '../format.js';
import { HeadRow, NameLink } from './lists.js';
import { Status } from './status.js';

export function lineTitle(id: string): string {
  return id === '*' ? 'All jobs' : id || '(empty id)';
}

export function LineTable({ queue, rows, now }: { queue: string; rows: LineRow[]; now: number }) {
  return (
    <table class="plain limits">
      <HeadRow columns={['Id', 'Waiting', 'Waits for', 'First job']} />
      <tbody>
        {rows.map((row) => (
          <Row key={`${row.policy} ${row.id}`} {...{ queue, row, now }} />
        ))}
      </tbody>
    </table>
  );
}

function Row({ queue, row, now }: { queue: string; row: LineRow; now: number }) {
  const { id, policy, waiting, running, paused, since, until, first } = row;
  const cause = legible(causeInWords(row));
  return (
    <tr>
      <th scope="row">
        <NameLink name={lineTitle(id)} to={{ view: 'line', queue, id }} />
        {(first || !paused) && <small class="lines">{policy}</small>}
      </th>
      <td data-label="Waiting">
        {count(waiting)}
        {Boolean(running) && <small class="lines">{count(running!)} running</small>}
      </td>
      <td data-label="Waits for">
        {paused ? <Status is="paused" /> : cause[0]!.toUpperCase() + cause.slice(1)}
        {until && (
          <small class="lines">
            Until {moment(until, now)}, {relative(until, now)}
          </small>
        )}
      </td>
      <td data-label="First job">
        {since ? `Added ${elapsed(since, now)} ago` : '–'}
        {first && (first.failedReason || first.state === 'failed') && (
          <small class="lines">
            {legible(first.failedReason?.slice(0, 200) ?? first.jobId)} ({attemptInWords(first)})
          </small>
        )}
      </td>
    </tr>
  );
}
