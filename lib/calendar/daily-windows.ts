import { DAY } from '../support/duration.js';
import { formatTimeOfDay, startOfDay } from './time-of-day.js';

/** One call of `between` or `unlessBetween`, in milliseconds since midnight, both ends included. */
export interface DailyWindow {
  readonly start: number;
  readonly end: number;
  readonly runsInside: boolean;
}

/** The part of each day in which a schedule may run: where all of its windows agree. */
export class DailyWindows {
  /** The times of day, in order, at which the schedule opens, closes, opens again and so on. */
  readonly edges: number[] = [];

  constructor(windows: readonly DailyWindow[]) {
    const candidates = [0, ...windows.flatMap(({ start, end }) => [start, end + 1])];
    for (const time of candidates.sort((a, b) => a - b)) {
      const wasOpen = this.edges.length % 2 === 1;
      if (windows.every((window) => allows(window, time)) !== wasOpen) this.edges.push(time);
    }
  }

  /** The first open wall time at or after `wallTime`, or `Infinity`. */
  firstFrom(wallTime: number): number {
    const midnight = startOfDay(wallTime);
    const passed = this.edges.findLastIndex((edge) => midnight + edge <= wallTime) + 1;
    if (passed % 2 === 1) return wallTime;
    return midnight + (this.edges[passed] ?? DAY + (this.edges[0] ?? Infinity));
  }
}

function allows({ start, end, runsInside }: DailyWindow, time: number): boolean {
  const isInside = start <= end ? time >= start && time <= end : time >= start || time <= end;
  return isInside === runsInside;
}

export function describeWindow({ start, end, runsInside }: DailyWindow): string {
  const times = `${formatTimeOfDay(start)} and ${formatTimeOfDay(end)}`;
  return `${runsInside ? 'only' : 'except'} between ${times}`;
}
