import type { LimitsView, LineRow, Reading } from '../../api-types.js';
import { count, elapsed, legible, moment, plural, relative } from '../format.js';
import { HeadRow } from '../parts/lists.js';
import { PageHead } from '../parts/page-head.js';

const WAITS_FOR: Record<LineRow['waitsFor'], string> = {
  slot: 'A running job to end',
  rate: 'The rate limit',
  pause: 'The pause after failures',
  delay: 'Its delay or next attempt',
  worker: 'A free worker',
};

export function Limits({ lines, queues, cluster: { now } }: Reading<LimitsView>) {
  const totals = queues
    .filter(({ jobs }) => jobs > 0)
    .map(({ queue, jobs }) => `${plural(jobs, 'job')} on ${queue}`);
  return (
    <>
      <PageHead
        title="Limits"
        about={`The longest lines of each policy.${totals.length > 0 ? ` In line are ${totals.join(', ')}.` : ''}`}
      />
      {lines.length === 0 && (
        <p class="card empty">
          No worker has reported a line in the last few seconds. A queue that has no live worker
          reports nothing.
        </p>
      )}
      {[...Map.groupBy(lines, ({ queue, policy }) => `${queue} ${policy}`)].map(([key, rows]) => (
        <Policy key={key} lines={rows} now={now} />
      ))}
    </>
  );
}

function Policy({ lines, now }: { lines: LineRow[]; now: number }) {
  const { policy, queue, seenAt } = lines[0]!;
  return (
    <section class="card">
      <div class="card-head">
        <h2>{policy}</h2>
        <small>
          Queue {queue}, as seen {relative(Math.min(seenAt, now), now)}
        </small>
      </div>
      <table class="plain limits">
        <HeadRow columns={['Identity', 'In line', 'Waits for', 'First job has waited']} />
        <tbody>
          {lines.map((line) => (
            <Line line={line} now={now} />
          ))}
        </tbody>
      </table>
    </section>
  );
}

function Line({ line, now }: { line: LineRow; now: number }) {
  const { id, length, waitsFor, opensAt, waitingSince, firstJobId } = line;
  return (
    <tr>
      <th scope="row" class="name">
        {id === '*' ? 'All jobs' : legible(id)}
      </th>
      <td data-label="In line">{count(length)}</td>
      <td data-label="Waits for">
        {WAITS_FOR[waitsFor]}
        {opensAt !== null && opensAt > now && (
          <small class="lines">
            Opens {relative(opensAt, now)}, at {moment(opensAt, now)}
          </small>
        )}
      </td>
      <td data-label="First job has waited">
        {elapsed(waitingSince, now)}
        <small class="lines">Job {legible(firstJobId)}</small>
      </td>
    </tr>
  );
}
