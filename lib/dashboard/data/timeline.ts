import type { Calendar } from '../../calendar/calendar.js';
import type { Task } from '../../scheduler/task.js';
import { inSlices } from '../../scheduler/timing/bulk.js';
import { DAY, MINUTE } from '../../support/duration.js';
import type { Due } from '../api-types.js';

export const SLOT_MS = 15 * MINUTE;
/** One more than a day has, since the first is partly over. */
const SLOTS = DAY / SLOT_MS + 1;

/** A day ahead in slots. A schedule costs one step for each slot, however often it is due. */
export class Timeline {
  private readonly slots = new WeakMap<Calendar, Uint8Array>();

  constructor(readonly start: number) {}

  static startAt(now: number): number {
    return now - (now % SLOT_MS);
  }

  /** The first occurrence in each slot that has one. */
  due(calendar: Calendar): Due[] {
    return this.firstOccurrences(calendar).map((at) => ({
      at,
      repeats: this.slotOf(calendar.nextAfter(at)) === this.slotOf(at),
    }));
  }

  /** For each slot, how many of `tasks` fall due in it. */
  async load(tasks: readonly Task[]): Promise<number[]> {
    const users = new Map<Calendar, number>();
    for (const { definition } of tasks) {
      users.set(definition.calendar, (users.get(definition.calendar) ?? 0) + 1);
    }
    const load = new Array<number>(SLOTS).fill(0);
    await inSlices(users, (slice) => {
      for (const [calendar, count] of slice) {
        for (const slot of this.slotsOf(calendar)) load[slot]! += count;
      }
    });
    return load;
  }

  private slotsOf(calendar: Calendar): Uint8Array {
    let slots = this.slots.get(calendar);
    if (!slots) {
      slots = Uint8Array.from(this.firstOccurrences(calendar), (at) => this.slotOf(at));
      this.slots.set(calendar, slots);
    }
    return slots;
  }

  private firstOccurrences(calendar: Calendar): number[] {
    const found: number[] = [];
    let at = calendar.nextAfter(this.start - 1);
    while (this.slotOf(at) < SLOTS) {
      found.push(at);
      at = calendar.nextAfter(Timeline.startAt(at) + SLOT_MS - 1);
    }
    return found;
  }

  private slotOf(instant: number): number {
    return Math.floor((instant - this.start) / SLOT_MS);
  }
}
