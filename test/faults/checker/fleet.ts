import { type Entry, type EntryOf, ofType } from '../history.js';
import type { Workload } from './plan.js';
import { byKey, type Run } from './runs.js';

export interface Span {
  from: number;
  to: number;
}

/** A process, from its boot to its exit. */
export type Process = EntryOf<'boot'> & {
  /** When it was told to shut down or was killed, and when it was gone. */
  exitAt: number;
  diedAt: number;
  /** The others may count it as alive until then. */
  forgottenAt: number;
  /** When it was in trouble, or had yet to recover from it. */
  unwell: Span[];
};

/** From `from` to `to` a task may have been paused, and within `sure` it was. */
export type Pause = Span & { key: string; sure: Span };

type Hold = Span & { scheduledAt?: number | undefined };

/** A call that was lost fails after five seconds, and is repeated a second later. */
const RECOVERY_MS = 7000;
/** A heartbeat lasts 15 s, an outage adds 8 s of grace, and the others look every 4 s. */
export const DETECTION_MS = 27_000;
/** How many round trips a process may take to join. */
const JOIN_TRIPS = 12;

export const meets = (spans: Span[], from: number, to: number) =>
  spans.some((span) => span.from <= to && from <= span.to);

/** The circumstances of a history: who was alive and well, what was paused, and what was locked. */
export class Fleet {
  readonly processes: Process[];
  /** The production replicas that have their timers on. */
  readonly schedulers: Process[];
  readonly pauses: Pause[];
  readonly losses: number[];
  readonly leaseMs: number;
  readonly roundTripMs: number;
  readonly endAt: number;
  private readonly byPid: Map<number, Process>;
  private readonly holds: Map<string, Hold[]>;

  constructor(history: Entry[], runs: Run[], { leaseMs = 30_000, roundTripMs = 100 }: Workload) {
    this.leaseMs = leaseMs;
    this.roundTripMs = roundTripMs;
    this.endAt = history.at(-1)?.at ?? 0;
    this.losses = ofType(history, 'data-lost').map(({ at }) => at);
    this.processes = processesIn(history, roundTripMs);
    this.byPid = new Map(this.processes.map((process) => [process.pid, process]));
    this.schedulers = this.processes.filter(
      ({ role, environment }) => role === 'scheduler' && environment === 'production',
    );
    this.pauses = pausesIn(history);
    this.holds = this.holdsIn(history, runs);
  }

  processOf(pid: number): Process | undefined {
    return this.byPid.get(pid);
  }

  /** Whether the process had joined, and nothing kept it from the store, for all of that time. */
  isWell(pid: number, from: number, to: number): boolean {
    const process = this.byPid.get(pid);
    return (
      !!process && process.at <= from && to < process.exitAt && !meets(process.unwell, from, to)
    );
  }

  wellSchedulers(from: number, to: number): Process[] {
    return this.schedulers.filter(({ pid }) => this.isWell(pid, from, to));
  }

  /** The schedulers that others may have counted on in vain. */
  unwellSchedulers(from: number, to: number): Process[] {
    return this.schedulers.filter(
      ({ pid, at, forgottenAt }) => at <= to && from <= forgottenAt && !this.isWell(pid, from, to),
    );
  }

  mayBePaused({ name }: { name: string }, from: number, to: number): boolean {
    return meets(this.pausesOf(name), from - this.roundTripMs, to);
  }

  pausesOf(key: string): Pause[] {
    return this.pauses.filter((pause) => pause.key === '*' || pause.key === key.split('@')[0]);
  }

  /** When the store may have had the key as locked, in order. */
  holdsOn(key: string): Hold[] {
    return this.holds.get(key) ?? [];
  }

  /** Whether anything but the runs for `from` and later occurrences may have held the task's lock. */
  mayBeLocked(key: string, from: number, to: number): boolean {
    return this.holdsOn(key).some(
      (hold) => hold.from <= to && from <= hold.to && (hold.scheduledAt ?? 0) < from,
    );
  }

  /** Whether the store lost its data then, or so shortly before that a restored lock could be left. */
  hasLostData(from: number, to: number): boolean {
    return this.losses.some((at) => at <= to && from <= at + RECOVERY_MS + this.leaseMs);
  }

  private holdsIn(history: Entry[], runs: Run[]) {
    const slackMs = 3 * this.roundTripMs;
    const ofRuns = runs
      .filter(({ mayOverlap }) => !mayOverlap)
      .map(({ key, pid, at, end, scheduledAt }) => {
        const endAt = end?.at ?? this.byPid.get(pid)?.diedAt ?? Infinity;
        const isReleased = this.isWell(pid, endAt, endAt + slackMs);
        const to = endAt + slackMs + (isReleased ? 0 : this.leaseMs);
        return { key, scheduledAt, from: at - slackMs, to };
      });
    const unknown = ofType(history, 'unanswered').map(({ key, at }) => ({
      key,
      from: at - slackMs,
      to: at + this.leaseMs + slackMs,
    }));
    return byKey([...ofRuns, ...unknown].sort((a, b) => a.from - b.from));
  }
}

function processesIn(history: Entry[], roundTripMs: number): Process[] {
  const [troubles, exits] = [ofType(history, 'trouble'), ofType(history, 'exit')];
  return ofType(history, 'boot').map((boot) => {
    const unwell = troubles
      .filter(({ of, at, lastsMs }) => (of === 'all' || of === boot.pid) && at + lastsMs >= boot.at)
      .map(({ at, lastsMs }) => ({ from: at, to: at + lastsMs + RECOVERY_MS }));
    unwell.push({ from: boot.at, to: boot.at + JOIN_TRIPS * roundTripMs });
    const own = exits.filter(({ of }) => of === boot.pid);
    const exitAt = own[0]?.at ?? Infinity;
    const diedAt = own.find(({ isGraceful }) => !isGraceful)?.at ?? Infinity;
    const goodbyeAt = exitAt + 4 * roundTripMs;
    const saidGoodbye = diedAt > goodbyeAt && !meets(unwell, exitAt, goodbyeAt);
    const forgottenAt = saidGoodbye ? goodbyeAt : exitAt + DETECTION_MS;
    return { ...boot, exitAt, diedAt, forgottenAt, unwell };
  });
}

function pausesIn(history: Entry[]): Pause[] {
  const pauses: Pause[] = [];
  for (const { key, step, at } of ofType(history, 'pause')) {
    if (step === 'pausing') {
      pauses.push({ key, from: at, to: Infinity, sure: { from: Infinity, to: Infinity } });
    }
    const pause = pauses.findLast((one) => one.key === key)!;
    if (step === 'paused') pause.sure.from = at;
    if (step === 'resuming') pause.sure.to = at;
    if (step === 'resumed') pause.to = at;
  }
  return pauses;
}
