import type { ComponentChildren } from 'preact';
import type { Due, TimelineView } from '../../api-types.js';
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

  endOfSlotAt(at: number): number {
    return this.startOf(Math.floor((at - this.view.start) / this.view.slotMs) + 1);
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
          {list.rows.map((task) => {
            const hold = heldBy(task);
            const ahead = task.due.filter(({ at, repeats }) => at > now || repeats);
            return (
              <tr key={task.name} class={hold && 'held'}>
                <th scope="row">
                  <TaskLink name={task.name} />
                  <small class="line" title={task.schedule}>
                    {hold ? <Status is={hold} /> : task.schedule}
                  </small>
                </th>
                <Lane scale={scale} label={describeLane(ahead, task.nextRunAt, now)}>
                  {stretches(ahead, scale).map((stretch) => (
                    <Mark {...stretch} scale={scale} now={now} />
                  ))}
                  {ahead.length === 0 && <small>{describeLane(ahead, task.nextRunAt, now)}</small>}
                </Lane>
              </tr>
            );
          })}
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

interface Stretch {
  readonly from: number;
  /** Set if the task is due again and again until then. */
  readonly to?: number;
}

/** Joins neighbouring slots with many occurrences into one band. */
function stretches(due: readonly Due[], scale: Scale): Stretch[] {
  const joined: Stretch[] = [];
  for (const { at, repeats } of due) {
    const last = joined.at(-1);
    const to = repeats ? scale.endOfSlotAt(at) : undefined;
    const continues = last?.to !== undefined && scale.endOfSlotAt(last.to) === to;
    if (continues) joined[joined.length - 1] = { from: last.from, to };
    else joined.push({ from: at, to });
  }
  return joined;
}

function Mark({ from, to, scale, now }: Stretch & { scale: Scale; now: number }) {
  const left = scale.left(from);
  if (to === undefined) return <i class="tick" style={{ left }} title={moment(from, now)} />;
  const title = `Repeatedly, from ${moment(from, now)} to about ${clockTime(to)}`;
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
        Several in a quarter hour
      </span>
    </span>
  );
}

function describeLane(due: readonly Due[], nextRunAt: string | null, now: number): string {
  if (!nextRunAt) return 'Never due again';
  const next = moment(nextRunAt, now);
  if (due.length === 0) return `Not until ${next}`;
  const isFrequent = due.some(({ repeats }) => repeats);
  return `${isFrequent ? 'Many runs' : plural(due.length, 'run')}, the next at ${next}`;
}
