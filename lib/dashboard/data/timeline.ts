import type { Calendar } from '../../calendar/calendar.js';
import type { Task } from '../../tasks/task.js';
import { inSlices } from '../../support/slices.js';
import { DAY, MINUTE } from '../../support/duration.js';
import type { Stretch } from '../api-types.js';

export const SLOT_MS = 15 * MINUTE;
/** One more than a day has, since the first is partly over. */
const SLOTS = DAY / SLOT_MS + 1;

/** The day ahead. It steps by slots or by minutes, so a schedule in seconds costs no more. */
export class Timeline {
  private readonly slots = new WeakMap<Calendar, Uint8Array>();
  private readonly stretches = new WeakMap<Calendar, Stretch[]>();

  constructor(readonly start: number) {}

  static startAt(now: number): number {
    return now - (now % SLOT_MS);
  }

  /** When the schedule is due, in order. */
  due(calendar: Calendar): Stretch[] {
    let stretches = this.stretches.get(calendar);
    if (!stretches) this.stretches.set(calendar, (stretches = this.findStretches(calendar)));
    return stretches;
  }

  /** For each slot, how many of `tasks` fall due in it after `now`. */
  async load(tasks: readonly Task[], now: number): Promise<number[]> {
    const users = new Map<Calendar, number>();
    for (const { calendar } of tasks) {
      users.set(calendar, (users.get(calendar) ?? 0) + 1);
    }
    const load = new Array<number>(SLOTS).fill(0);
    await inSlices(users, (slice) => {
      for (const [calendar, count] of slice) {
        for (const slot of this.slotsOf(calendar)) {
          const isOver = slot === 0 && this.slotOf(calendar.nextAfter(now)) > 0;
          if (!isOver) load[slot]! += count;
        }
      }
    });
    return load;
  }

  private slotsOf(calendar: Calendar): Uint8Array {
    let slots = this.slots.get(calendar);
    if (!slots) {
      slots = Uint8Array.from(this.firstInEach(SLOT_MS, calendar), (at) => this.slotOf(at));
      this.slots.set(calendar, slots);
    }
    return slots;
  }

  private findStretches(calendar: Calendar): Stretch[] {
    const stretches: { from: number; to: number }[] = [];
    for (const at of this.firstInEach(MINUTE, calendar)) {
      const next = calendar.nextAfter(at);
      const to = next - at < MINUTE ? next : at;
      const last = stretches.at(-1);
      if (last && at - last.to < SLOT_MS) last.to = to;
      else stretches.push({ from: at, to });
    }
    return stretches;
  }

  /** The first occurrence in each period of `stepMs` that has one. */
  private *firstInEach(stepMs: number, calendar: Calendar): Generator<number> {
    let at = calendar.nextAfter(this.start - 1);
    while (this.slotOf(at) < SLOTS) {
      yield at;
      at = calendar.nextAfter(at - (at % stepMs) + stepMs - 1);
    }
  }

  private slotOf(instant: number): number {
    return Math.floor((instant - this.start) / SLOT_MS);
  }
}
