// The facts about a task or stored schedule that both its list and its own page show.
import type { ComponentChildren } from 'preact';
import type { TaskState } from '../../api-types.js';
import { duration, moment, relative } from '../format.js';
import { Banner } from './banners.js';
import { type Standing, Status, TaskStatus, waitsBecause } from './status.js';

interface Props {
  readonly task: Standing;
  readonly now: number;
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

export function NextRun({ task, now }: Props) {
  const obstacle = waitsBecause(task);
  if (obstacle) return <Status is={obstacle} />;
  const at = task.queuedAt ?? task.nextRunAt;
  if (!at) return <span class="line">Never</span>;
  const isPast = Date.parse(at) < now;
  return (
    <>
      {task.queuedAt ? (
        <Status is="queued" />
      ) : (
        <span class="line">{isPast ? `Due ${relative(at, now)}` : relative(at, now)}</span>
      )}
      <small class="line">
        <time dateTime={at}>{moment(at, now)}</time>
      </small>
    </>
  );
}

export function LatestRun({ task, now }: Props) {
  const detail = describeLatest(task, now);
  // The names of pods differ at their ends, so a host that is too long loses its beginning.
  return (
    <>
      <TaskStatus task={task} />
      <small class={task.holder ? 'line keep-end' : 'line'} title={detail}>
        <bdi>{detail}</bdi>
      </small>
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

export function OverdueBanner({ task: { overdueSince }, now, noun }: Props & { noun: string }) {
  if (!overdueSince) return null;
  return (
    <Banner tone="warn" icon="clock" title={`This ${noun} is overdue.`}>
      It has not succeeded since it fell due {relative(overdueSince, now)}, at{' '}
      {moment(overdueSince, now)}.
    </Banner>
  );
}

function describeLatest({ holder, lastRun, storeError }: Standing, now: number): string {
  if (holder) return `${holder.host}, pid ${holder.pid}`;
  if (!lastRun?.startedAt) return storeError ?? '';
  const when = relative(lastRun.startedAt, now);
  return lastRun.durationMs === undefined ? when : `${when}, took ${duration(lastRun.durationMs)}`;
}
