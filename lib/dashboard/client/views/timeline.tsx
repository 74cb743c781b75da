import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Stretch, TimelineView } from '../../api-types.js';
import { clockTime, count, dayAndTime, moment, plural, weekday } from '../format.js';
import { TaskLink } from '../parts/lists.js';
import { Status, waitsBecause } from '../parts/status.js';
import { type ListProps, TaskList } from '../parts/task-list.js';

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
          <Load load={list.load} matches={list.matches} scale={scale} now={now} />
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

interface LaneProps {
  readonly scale: Scale;
  readonly label: string;
  readonly children: ComponentChildren;
  /** What the drawing shows, in words. */
  times(): string[];
}

/** A drawing that unfolds into its exact times, for whoever cannot hover. */
function Lane({ scale, label, times, children }: LaneProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <td>
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary class="lane" aria-label={label}>
          {scale.lines.map((at) => (
            <i class="hour" style={{ left: scale.left(at) }} />
          ))}
          {children}
        </summary>
        <ul class="times">{isOpen && times().map((time) => <li>{time}</li>)}</ul>
      </details>
    </td>
  );
}

interface Place {
  readonly scale: Scale;
  readonly now: number;
}

/** How busy each slot is, over the matching tasks of all pages. */
function Load({ load, matches, scale, now }: Pick<TimelineView, 'load' | 'matches'> & Place) {
  const peak = Math.max(...load);
  const startOf = (slot: number) => dayAndTime(Math.max(scale.startOf(slot), now));
  const describe = (slot: number) => `${startOf(slot)}: ${plural(load[slot]!, 'task')}`;
  const summary =
    peak > 0 ? `Peak of ${count(peak)} on ${startOf(load.indexOf(peak))}` : 'None is due';
  const times = () => load.flatMap((tasks, slot) => (tasks > 0 ? describe(slot) : []));
  return (
    <tr class="load">
      <th scope="row">
        <span class="line name">{plural(matches, 'task')}, by quarter hour</span>
        <small class="line">{summary}</small>
      </th>
      <Lane scale={scale} label={summary} times={times}>
        {load.map((tasks, slot) => (
          <i
            class={tasks > 0 ? 'column' : 'column none'}
            title={describe(slot)}
            style={{ height: `${(tasks / (peak || 1)) * 85}%` }}
          />
        ))}
      </Lane>
    </tr>
  );
}

function TaskLane({ task, scale, now }: Place & { task: TimelineView['rows'][number] }) {
  const obstacle = waitsBecause(task);
  const ahead = task.due.filter(({ to }) => to > now);
  // A stretch that has begun goes on with the next run.
  const next = task.nextRunAt ? Date.parse(task.nextRunAt) : now;
  const stretches = ahead.map(({ from, to }) => ({ from: Math.min(Math.max(from, next), to), to }));
  const label = task.unscheduled ? 'Not due' : describeLane(stretches, task.nextRunAt, now);
  const times = () => stretches.map((stretch) => describeStretch(stretch, now));
  return (
    <tr class={obstacle && 'held'}>
      <th scope="row">
        <TaskLink name={task.name} />
        <small class="lines">
          {obstacle ? <Status is={obstacle} /> : `${task.schedule} · ${task.timezone}`}
        </small>
      </th>
      <Lane scale={scale} label={label} times={times}>
        {stretches.map((stretch) => (
          <Mark {...stretch} scale={scale} now={now} />
        ))}
        {ahead.length === 0 && <small>{label}</small>}
      </Lane>
    </tr>
  );
}

function Mark({ from, to, scale, now }: Stretch & Place) {
  const [left, title] = [scale.left(from), describeStretch({ from, to }, now)];
  if (to === from) return <i class="tick" style={{ left }} title={title} />;
  return <i class="band" style={{ left, width: scale.width(to - from) }} title={title} />;
}

function describeStretch({ from, to }: Stretch, now: number): string {
  if (to === from) return moment(from, now);
  return `Repeatedly, from ${dayAndTime(from)} to ${dayAndTime(to)}`;
}

function Legend() {
  return (
    <span class="legend">
      <span>
        <i class="tick" />
        One run
      </span>
      <span>
        <i class="band" />
        Runs less than 15 minutes apart
      </span>
      <span>Select a row’s drawing for its exact times.</span>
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
