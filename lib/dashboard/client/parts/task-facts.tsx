// The facts about a task that both the list and its own page show, each on two lines.
import type { TaskState } from '../../api-types.js';
import { duration, moment, relative } from '../format.js';
import { heldBy, Status, TaskStatus } from './status.js';

interface Props {
  readonly task: TaskState;
  readonly now: number;
}

export function Schedule({ task }: Pick<Props, 'task'>) {
  return (
    <>
      <span>{task.schedule}</span>
      <small class="line">
        <code>{task.expression}</code> · {task.timezone}
      </small>
    </>
  );
}

export function NextRun({ task, now }: Props) {
  const hold = heldBy(task);
  if (hold) return <Status is={hold} />;
  if (task.queuedAt) {
    return (
      <>
        <Status is="queued" />
        <small class="line">
          <time dateTime={task.queuedAt}>{moment(task.queuedAt, now)}</time>
        </small>
      </>
    );
  }
  if (!task.nextRunAt) return <span class="line">Never</span>;
  return (
    <>
      <span class="line">{relative(task.nextRunAt, now)}</span>
      <small class="line">
        <time dateTime={task.nextRunAt}>{moment(task.nextRunAt, now)}</time>
      </small>
    </>
  );
}

export function LatestRun({ task, now }: Props) {
  const detail = describeLatest(task, now);
  return (
    <>
      <TaskStatus task={task} />
      <small class="line" title={detail}>
        {detail}
      </small>
    </>
  );
}

function describeLatest({ holder, lastRun, storeError }: TaskState, now: number): string {
  if (holder) return `${duration(holder.ageMs)} on ${holder.host}, pid ${holder.pid}`;
  if (!lastRun?.startedAt) return storeError ?? '';
  const when = relative(lastRun.startedAt, now);
  return lastRun.durationMs === undefined ? when : `${when}, took ${duration(lastRun.durationMs)}`;
}
