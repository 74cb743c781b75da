import type { BenchRedis } from './redis.js';

/** How many times better than the best peer we aim to be. */
export interface Target {
  readonly ratio: number;
  /** Narrows the peers to the one with this name. */
  readonly against?: string;
}

export interface Metric {
  /** Where a sample keeps the value. */
  readonly key: string;
  readonly label: string;
  readonly better: 'higher' | 'lower';
  readonly targets?: readonly Target[];
  /** The worst value that passes, where no peer sets the standard. */
  readonly limit?: number;
}

/** What one contestant did in one round. */
export interface Sample {
  readonly values: Readonly<Record<string, number>>;
  /** The ways in which it failed to do the work. */
  readonly faults?: readonly string[];
  readonly note?: string;
  /** It cannot keep up with the work, so it runs no more rounds. */
  readonly isOverwhelmed?: boolean;
}

export type Measure = () => Promise<Sample>;

export interface Contestant {
  readonly name: string;
  readonly isOurs?: boolean;
  /** Starts and warms up its processes, which then last until the case ends. */
  prepare(): Promise<Measure>;
}

/** One piece of work that every contestant does. */
export interface Case {
  readonly name: string;
  readonly rounds: number;
  /** A contestant whose round takes longer is stopped, and counts as overwhelmed. */
  readonly roundLimitSeconds?: number;
  readonly metrics: readonly Metric[];
  readonly contestants: readonly Contestant[];
}

export interface Bench {
  /** Emptied before each measurement. */
  readonly redis: BenchRedis;
  /** Picks the value for a full run, or the one for a smoke run. */
  size<T>(full: T, quick: T): T;
  /** Registers what to clean up when the scenario ends. */
  defer(cleanUp: () => unknown): void;
}

export interface Scenario {
  readonly name: string;
  readonly title: string;
  /** What is measured and how, for the reader of the tables. */
  readonly method: string;
  /** What the page shows: `ratios` to the best peers, and our own `figures` on every measure. */
  readonly tables: readonly ('ratios' | 'figures')[];
  /** The cases of one group run at once, each on its own Redis. It is for those that time no CPU work. */
  readonly group?: string;
  cases(bench: Bench): Case[];
}

export const OURS = 'nestjs-scheduling';
export const PIPELINED = ', pipelined';

/** A fault for each count above zero: `faultsOf({ 'runs doubled': 3 })` is "3 runs doubled". */
export function faultsOf(counts: Record<string, number>): string[] {
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([what, count]) => `${count.toLocaleString('en')} ${what}`);
}

/** Auto-pipelining is tried both ways, unless there is only ever one command to send. */
export function pipeliningChoices(name: string, callers = Infinity) {
  const plain = { name, isPipelined: false };
  return callers === 1 ? [plain] : [plain, { name: name + PIPELINED, isPipelined: true }];
}
