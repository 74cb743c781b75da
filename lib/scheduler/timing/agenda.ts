import { Heap } from 'heap-js';
import type { Calendar } from '../../calendar/calendar.js';
import { lastOccurrences, LATEST_START_MS } from '../../locks/tasks/backlog.js';
import type { Task } from '../task.js';

/** The tasks that share a calendar, and so one next-run computation. */
interface Slot {
  readonly calendar: Calendar;
  readonly tasks: Set<Task>;
  /** Nothing falls due between `previous` and `next`. */
  previous: number;
  next: number;
}

/** What has fallen due on one calendar. */
export interface Due {
  /** Its latest occurrence, unless it is too late to start. */
  readonly scheduledAt: number | undefined;
  /** An instant with no occurrence between it and `scheduledAt`, if one is known. */
  readonly previous: number | undefined;
}

/** Which tasks fall due next. */
export class Agenda {
  private readonly slots = new Map<Calendar, Slot>();
  private readonly heap = new Heap<Slot>((a, b) => a.next - b.next);

  get nextDue(): number {
    return this.heap.peek()?.next ?? Infinity;
  }

  *tasks(): Iterable<Task> {
    for (const slot of this.slots.values()) yield* slot.tasks;
  }

  add(task: Task, now: number): void {
    const { calendar } = task.definition;
    let slot = this.slots.get(calendar);
    if (!slot) {
      slot = {
        calendar,
        tasks: new Set(),
        previous: Math.floor(now),
        next: calendar.nextAfter(now),
      };
      this.slots.set(calendar, slot);
      this.heap.push(slot);
    }
    slot.tasks.add(task);
  }

  remove(task: Task): void {
    const { calendar } = task.definition;
    const slot = this.slots.get(calendar);
    if (!slot?.tasks.delete(task) || slot.tasks.size > 0) return;
    this.slots.delete(calendar);
    // Empty slots leave the heap when they fall due, or here once they outnumber the rest.
    if (this.heap.size() > 2 * this.slots.size) this.heap.init([...this.slots.values()]);
  }

  /** Takes the earliest slot if it is due, and moves it on to its first occurrence after `now`. */
  takeDue(now: number): (Due & { tasks: Iterable<Task> }) | undefined {
    const slot = this.heap.peek();
    if (!slot || slot.next > now) return undefined;
    const { calendar, tasks, previous, next } = slot;
    const isOnTime = now - next < LATEST_START_MS && calendar.nextAfter(next) > now;
    const scheduledAt = isOnTime ? next : latestStartable(calendar, now);
    slot.previous = scheduledAt ?? Math.floor(now);
    slot.next = calendar.nextAfter(now);
    if (tasks.size > 0) this.heap.replace(slot);
    else this.heap.pop();
    return { tasks, scheduledAt, previous: isOnTime ? previous : undefined };
  }
}

/** The latest occurrence, unless it is too late to start. */
export function latestStartable(calendar: Calendar, now: number): number | undefined {
  return lastOccurrences(calendar, now - LATEST_START_MS, now, 1)[0];
}
