import type { ComponentChildren } from 'preact';
import type { Stretch, TimelineView } from '../../api-types.js';
import { clockTime, count, moment, plural, weekday } from '../format.js';
import { heldBy, Status } from '../parts/status.js';
import { type ListProps, TaskLink, TaskList } from '../parts/task-list.js';

const HOURS_BETWEEN_LINES = 3;

/** Maps instants to places along the timeline. */
class Scale {
  /** The slots that start on the hours which get a line, by the browser's clock. */
  readonly lines: number[];

  constructor(private readonly view: TimelineView) {
    this.lines = view.load
      .map((_, slot) => this.startOf(slot))
      .filter((at) => new Date(at).getMinutes() === 0)
      .filter((at) => new Date(at).getHours() % HOURS_BETWEEN_LINES === 0);
  }

  startOf(slot: number): number {
    return this.view.start + slot * this.view.slotMs;
  }

  left(at: number): string {
    return this.width(at - this.view.start);
  }

  width(ms: number): string {
    return `${(ms / (this.view.load.length * this.view.slotMs)) * 100}%`;
  }
}

export function Timeline(list: ListProps<TimelineView>) {
  const scale = new Scale(list);
  const { now } = list.cluster;
  return (
    <TaskList title="Next 24 hours" list={list} legend={<Legend />}>
      <table class="timeline">
        <thead>
          <tr>
            <th>Task</th>
            <th>
              <span class="unseen">When it is due</span>
              <Axis scale={scale} />
            </th>
          </tr>
        </thead>
        <tbody>
          <Load load={list.load} matches={list.matches} scale={scale} />
          {list.rows.map((task) => (
            <TaskLane key={task.name} task={task} scale={scale} now={now} />
          ))}
        </tbody>
      </table>
    </TaskList>
  );
}

function Axis({ scale }: { scale: Scale }) {
  return (
    <div class="axis" aria-hidden="true">
      {scale.lines.map((at) => {
        const hour = new Date(at).getHours();
        return (
          <span class={hour % 6 === 0 ? 'major' : 'minor'} style={{ left: scale.left(at) }}>
            {hour === 0 ? <b>{weekday(at)}</b> : clockTime(at)}
          </span>
        );
      })}
    </div>
  );
}

function Lane(props: { scale: Scale; label: string; children: ComponentChildren }) {
  return (
    <td>
      <div class="lane" role="img" aria-label={props.label}>
        {props.scale.lines.map((at) => (
          <i class="hour" style={{ left: props.scale.left(at) }} />
        ))}
        {props.children}
      </div>
    </td>
  );
}

/** How busy each slot is, over the matching tasks of all pages. */
function Load({ load, matches, scale }: Pick<TimelineView, 'load' | 'matches'> & { scale: Scale }) {
  const peak = Math.max(...load);
  const busiest = `Peak of ${count(peak)} at ${clockTime(scale.startOf(load.indexOf(peak)))}`;
  const summary = peak > 0 ? busiest : 'None is due';
  return (
    <tr class="load">
      <th scope="row">
        <span class="line name">{plural(matches, 'task')}, by quarter hour</span>
        <small class="line">{summary}</small>
      </th>
      <Lane scale={scale} label={summary}>
        {load.map((tasks, slot) => (
          <i
            class={tasks > 0 ? 'column' : 'column none'}
            title={`${plural(tasks, 'task')} due from ${clockTime(scale.startOf(slot))}`}
            style={{ height: `${(tasks / (peak || 1)) * 85}%` }}
          />
        ))}
      </Lane>
    </tr>
  );
}

function TaskLane(props: { task: TimelineView['rows'][number]; scale: Scale; now: number }) {
  const { task, scale, now } = props;
  const hold = heldBy(task);
  const schedule = `${task.schedule} · ${task.timezone}`;
  const ahead = task.due.filter(({ to }) => to > now);
  const label = describeLane(ahead, task.nextRunAt, now);
  return (
    <tr class={hold && 'held'}>
      <th scope="row">
        <TaskLink name={task.name} />
        <small class="line" title={schedule}>
          {hold ? <Status is={hold} /> : schedule}
        </small>
      </th>
      <Lane scale={scale} label={label}>
        {ahead.map((stretch) => (
          <Mark {...stretch} scale={scale} now={now} />
        ))}
        {ahead.length === 0 && <small>{label}</small>}
      </Lane>
    </tr>
  );
}

function Mark({ from, to, scale, now }: Stretch & { scale: Scale; now: number }) {
  const left = scale.left(from);
  if (to === from) return <i class="tick" style={{ left }} title={moment(from, now)} />;
  const title = `Repeatedly, from ${clockTime(from)} to ${clockTime(to)}`;
  return <i class="band" style={{ left, width: scale.width(to - from) }} title={title} />;
}

function Legend() {
  return (
    <span class="legend" aria-hidden="true">
      <span>
        <i class="tick" />
        One run
      </span>
      <span>
        <i class="band" />
        Runs less than 15 minutes apart
      </span>
    </span>
  );
}

function describeLane(due: readonly Stretch[], nextRunAt: string | null, now: number): string {
  if (!nextRunAt) return 'Never due again';
  const next = moment(nextRunAt, now);
  if (due.length === 0) return `Not until ${next}`;
  const isFrequent = due.some(({ from, to }) => to > from);
  return `${isFrequent ? 'Many runs' : plural(due.length, 'run')}, the next at ${next}`;
}
