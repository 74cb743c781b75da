import { attemptInWords, causeInWords } from '../../../steering/wording.js';
import type { LineRow, LineView } from '../../api-types.js';
import { ActionButton } from '../actions.js';
import { count, legible, moment, relative } from '../format.js';
import type { Question } from '../parts/confirm-dialog.js';
import { LineTable, lineTitle } from '../parts/line-table.js';
import { PageHead } from '../parts/page-head.js';
import { Fact } from '../parts/task-facts.js';
import type { ListProps } from '../parts/task-list.js';
import { href } from '../route.js';

interface Target {
  readonly queue: string;
  readonly id: string;
}

export function Line({ rows, canPurge, route, cluster: { now } }: ListProps<LineView>) {
  const target = { queue: route.queue ?? '', id: route.id ?? '' };
  const title = legible(lineTitle(target.id));
  const isPaused = rows.some(({ paused }) => paused);
  const failed = rows.find(
    ({ first, otherLines }) => first?.state === 'failed' && !otherLines,
  )?.first;
  const canReset = rows.some(isHeldByOwnLimit);
  return (
    <>
      <PageHead
        title={title}
        about={
          <>
            In the queue <a href={href({ view: 'limits' })}>{target.queue}</a>
          </>
        }
      >
        <div class="buttons">
          {canPurge && (
            <ActionButton
              action="purge-line"
              {...target}
              label="Purge"
              question={aboutPurging(title)}
            />
          )}
          {canReset && <ActionButton action="reset-line" {...target} label="Reset" />}
          <ActionButton
            action={isPaused ? 'resume-line' : 'pause-line'}
            {...target}
            label={isPaused ? 'Resume' : 'Pause'}
            look="primary"
            question={failed && aboutLeavingOut(failed.jobId)}
          />
        </div>
      </PageHead>
      {rows.length === 0 && (
        <p class="card empty">
          No job with this id is in a line. Jobs that no worker has come to yet are not shown.
        </p>
      )}
      {rows.map((row) => (
        <Policy key={row.policy} {...{ row, target, now }} />
      ))}
      {!canPurge && (
        <p>
          <small>
            To purge from here, import <code>SchedulingModule.forFeature()</code> with the queue’s
            processor.
          </small>
        </p>
      )}
    </>
  );
}

function Policy({ row, target, now }: { row: LineRow; target: Target; now: number }) {
  const { policy, waiting, running, paused, until, blockedBy, since, first } = row;
  return (
    <section class="card">
      <div class="card-head">
        <h2>{first || !paused ? policy : 'Paused'}</h2>
        {first?.state === 'waiting' && (
          <ActionButton
            action="skip-job"
            {...target}
            job={first.jobId}
            label="Skip first job"
            look="small"
            question={aboutSkipping(first.jobId)}
          />
        )}
      </div>
      <p class="cause prose">
        It waits for {legible(causeInWords(row))}
        {until && `, until ${moment(until, now)} (${relative(until, now)})`}.{' '}
        {blockedBy && blockedBy.id !== row.id && (
          <a href={href({ view: 'line', queue: target.queue, id: blockedBy.id })}>Show that line</a>
        )}
      </p>
      <dl class="facts">
        <Fact term={row.otherLines ? 'Waiting in this line' : 'Waiting'}>{count(waiting)}</Fact>
        {running !== undefined && <Fact term="Running">{count(running)}</Fact>}
        {first && (
          <Fact term="First job">
            <span class="lines name">{legible(`${first.name ?? ''} ${first.jobId}`)}</span>
            <small class="lines">{attemptInWords(first)}</small>
          </Fact>
        )}
        {since && (
          <Fact term="Added">
            <span class="line">{relative(since, now)}</span>
            <small class="line">{moment(since, now)}</small>
          </Fact>
        )}
      </dl>
      {first?.failedReason && (
        <>
          <div class="card-head">
            <h3>Its last error</h3>
          </div>
          <pre class="data" tabIndex={0}>
            {first.failedReason.split('\n').map(legible).join('\n')}
          </pre>
        </>
      )}
      {row.otherLines && (
        <>
          <div class="card-head">
            <h3>Its jobs also wait in these lines</h3>
          </div>
          <LineTable queue={target.queue} rows={row.otherLines} now={now} />
        </>
      )}
    </section>
  );
}

/** A `retry` may be a `RetryAfter`, which a reset ends in any of the id's lines. */
function isHeldByOwnLimit({ id, waitsFor, blockedBy }: LineRow): boolean {
  const isOwn = (blockedBy?.id ?? id) === id;
  return waitsFor === 'retry' || (isOwn && (waitsFor === 'breaker' || waitsFor === 'rate'));
}

function aboutPurging(title: string): Question {
  return {
    title: `Purge “${title}”?`,
    detail:
      'Every job with this id that is not running or finished is removed for good, also those that ' +
      'are delayed or wait in other lines. New jobs are still accepted.',
    yes: 'Remove the jobs',
    isDangerous: true,
  };
}

function aboutSkipping(jobId: string): Question {
  return {
    title: `Skip job ${legible(jobId)}?`,
    detail:
      'It fails for good, and the next job goes on. If it has started by then, nothing changes.',
    yes: 'Fail the job',
    isDangerous: true,
  };
}

function aboutLeavingOut(jobId: string): Question {
  return {
    title: `Go on without job ${legible(jobId)}?`,
    detail: 'It has failed for good. To keep the order, retry it before you resume the line.',
    yes: 'Resume without it',
    isDangerous: true,
  };
}
