import { seededRandom } from '../shared/random.js';

export interface Workload {
  readonly count: number;
  /** A number is the period, in seconds, of one expression that all tasks share. */
  readonly rhythm: number | keyof typeof TIMINGS;
}

export interface TaskSpec {
  readonly index: number;
  readonly name: string;
  readonly cron: string;
  readonly timezone?: string;
  /** The seconds of each minute in which it is due, ascending. */
  readonly seconds: readonly number[];
}

const RUNS_PER_MINUTE = 6;
const TIMINGS = { 'all different': differentTimings, 'hours away': distantTimings };

export function tasksOf({ count, rhythm }: Workload): TaskSpec[] {
  const nextTiming = typeof rhythm === 'number' ? sameTiming(rhythm) : TIMINGS[rhythm]();
  return Array.from({ length: count }, (_, index) => ({
    index,
    name: `task-${index}`,
    ...nextTiming(),
  }));
}

/**
 * For peers that do not say which occurrence they are running. One that is a whole period late
 * therefore looks punctual, and the occurrence before looks missed.
 */
export function latestOccurrence({ seconds }: TaskSpec): number {
  const now = Date.now();
  const second = Math.floor(now / 1000) % 60;
  const latest = seconds.findLast((due) => due <= second) ?? seconds.at(-1)! - 60;
  return now - (now % 60_000) + latest * 1000;
}

function sameTiming(period: number) {
  const cron = period === 1 ? '* * * * * *' : `*/${period} * * * * *`;
  const seconds = Array.from({ length: 60 / period }, (_, index) => index * period);
  return () => ({ cron, seconds });
}

function differentTimings() {
  const random = seededRandom('timings');
  const zones = Intl.supportedValuesOf('timeZone');
  const used = new Set<string>();
  return function next(): Omit<TaskSpec, 'index' | 'name'> {
    const drawn = new Set<number>();
    while (drawn.size < RUNS_PER_MINUTE) drawn.add(random.below(60));
    const seconds = [...drawn].sort((a, b) => a - b);
    const cron = `${seconds.join(',')} * * * * *`;
    if (used.has(cron)) return next();
    used.add(cron);
    return { cron, seconds, timezone: random.pick(zones) };
  };
}

/** Daily, at some minute that is 3 to 21 hours from now. */
function distantTimings() {
  const hour = new Date().getHours();
  let made = 0;
  return () => {
    const cron = `${made % 60} ${(hour + 4 + (made % 17)) % 24} * * *`;
    made++;
    return { cron, seconds: [] };
  };
}
