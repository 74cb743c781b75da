// The facts about a task or stored schedule that both its list and its own page show.
import type { ComponentChildren } from 'preact';
import type { Standing, TaskState } from '../../api-types.js';
import { duration, moment, relative } from '../format.js';
import { Icon } from './icon.js';
import { LOOKS, Status, statusOf, waitsBecause } from './status.js';

interface Props {
  readonly task: Standing;
  readonly now: number;
  /** The default is the browser's. */
  readonly zone?: string;
}

type Timing = Pick<TaskState, 'schedule' | 'timezone'> & { readonly expression?: string | null };

export function ScheduleInWords({ schedule, expression, timezone }: Timing) {
  return (
    <>
      <span>{schedule}</span>
      <small class="lines">
        {expression && <code>{expression}</code>}
        {expression && ' · '}
        {timezone}
      </small>
    </>
  );
}

export function NextRun({ task, now, zone }: Props) {
  const { lateSince, queuedAt, nextRunAt } = task;
  const obstacle = waitsBecause(task);
  if (lateSince) {
    return (
      <>
        <Status is="late" />
        <small class="lines">since {moment(lateSince, now, zone)}</small>
        {obstacle && <small class="lines">{LOOKS[obstacle].label}</small>}
      </>
    );
  }
  if (obstacle) return <Status is={obstacle} />;
  const at = queuedAt ?? nextRunAt;
  if (!at) return <span class="line">Never</span>;
  const due = Date.parse(at) < now ? `Due ${relative(at, now)}` : relative(at, now);
  return (
    <>
      {queuedAt ? <Status is="queued" /> : <span class="line">{due}</span>}
      <small class="lines">
        <time dateTime={at}>{moment(at, now, zone)}</time>
      </small>
    </>
  );
}

export function LatestRun({ task, now, zone }: Props) {
  const { holder, failingSince, overdueSince } = task;
  const headline = headlineOf(task);
  const detail = headline === 'failing' ? '' : describeLatest(task, now);
  // The names of pods differ at their ends, so a host that is too long loses its beginning.
  return (
    <>
      <span class="statuses">
        <Status is={headline} />
        {holder && <small>{duration(holder.ageMs)}</small>}
        {overdueSince && (
          <span class="tag warn">
            <Icon name={LOOKS.overdue.icon} />
            {LOOKS.overdue.label}
          </span>
        )}
      </span>
      <small class={holder ? 'line keep-end' : 'line'} title={detail}>
        <bdi>{detail}</bdi>
      </small>
      {failingSince && (
        <small class="lines trouble">
          {headline === 'failing' ? 'since' : 'Failing since'} {moment(failingSince, now, zone)}
        </small>
      )}
    </>
  );
}

export function Fact({ term, children }: { term: string; children: ComponentChildren }) {
  return (
    <div>
      <dt>{term}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** An earlier success, or a backfill's, must not stand for a task that is failing. */
function headlineOf({ storeError, running, lastRun, failingSince }: Standing) {
  if (storeError) return 'unknown';
  if (running) return 'running';
  const latest = lastRun ? statusOf(lastRun) : 'new';
  return failingSince && LOOKS[latest].tone !== 'bad' && latest !== 'interrupted'
    ? 'failing'
    : latest;
}

function describeLatest({ holder, lastRun, storeError }: Standing, now: number): string {
  if (holder) return `${holder.host}, pid ${holder.pid}`;
  if (!lastRun?.startedAt) return storeError ?? '';
  const when = relative(lastRun.startedAt, now);
  return lastRun.durationMs === undefined ? when : `${when}, took ${duration(lastRun.durationMs)}`;
}
