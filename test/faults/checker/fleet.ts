import { type Entry, type EntryOf, ofType } from '../history.js';
import type { TaskPlan, Workload } from './plan.js';
import { byKey, type Run } from './runs.js';
import { endOfStretch, meets, type Span } from './spans.js';

/** A process, from its boot to its exit. */
export type Process = EntryOf<'boot'> & {
  /** When it was told to shut down or was killed, and when it was gone. */
  exitAt: number;
  diedAt: number;
  /** The others may count it as alive until then. */
  forgottenAt: number;
  /** When it was in trouble, or had yet to recover from it. */
  unwell: Span[];
  /** The same, but for a blocked event loop that `maxStall` covers. */
  mayLoseLocks: Span[];
};

/** From `from` to `to` a task may have been paused, and within `sure` it was. */
export type Pause = Span & { key: string; sure: Span };

type Hold = Span & { scheduledAt?: number | undefined };

/** A call that is lost in the last moment of some trouble fails within this time. */
const CALL_LIMIT_MS = 5000;
/** The part of that limit which is left after a stall, to read the replies that came meanwhile. */
const LAST_CHANCE_MS = 1000;
/** What has failed is tried again this much later. */
const RETRY_MS = 1000;
/** A heartbeat lasts 15 s, an outage adds 8 s of grace, and the others look every 4 s. */
export const DETECTION_MS = 27_000;
/** Every replica that is well has read the store within this time. */
export const HEARTBEAT_MS = 5000;
/** How many round trips a process may take to join, at its boot or after it was taken for dead. */
const JOIN_TRIPS = 12;

/** The circumstances of a history: who was alive and well, what was paused, and what was locked. */
export class Fleet {
  readonly processes: Process[];
  /** The production replicas that have their timers on. */
  readonly schedulers: Process[];
  readonly pauses: Pause[];
  /** When some scheduler that the others may have counted on was not well. */
  readonly unrest: Span[];
  /** When the store lost its data. */
  readonly losses: number[];
  readonly concurrency: number;
  readonly roundTripMs: number;
  /** How long it takes a process that is well to take or free a lock. */
  readonly slackMs: number;
  readonly endAt: number;
  private readonly leaseMs: number;
  private readonly keepsLocksInStall: boolean;
  private readonly plans: Map<string, TaskPlan>;
  private readonly byPid: Map<number, Process>;
  private readonly repairs: Span[];
  private readonly holds: Map<string, Hold[]>;

  constructor(history: Entry[], runs: Run[], workload: Workload) {
    const { leaseMs = 30_000, roundTripMs = 100, maxStallMs = 0 } = workload;
    this.leaseMs = leaseMs;
    this.keepsLocksInStall = maxStallMs > 0;
    this.plans = new Map(workload.tasks.map((task) => [task.name, task]));
    this.concurrency = workload.concurrency ?? Infinity;
    this.slackMs = 3 * roundTripMs;
    this.roundTripMs = roundTripMs;
    this.endAt = history.at(-1)?.at ?? 0;
    this.losses = ofType(history, 'data-lost').map(({ at }) => at);
    this.processes = processesIn(history, roundTripMs, maxStallMs);
    this.byPid = new Map(this.processes.map((process) => [process.pid, process]));
    this.schedulers = this.processes.filter(
      ({ role, environment }) => role === 'scheduler' && environment === 'production',
    );
    this.unrest = this.schedulers.flatMap(({ at, exitAt, forgottenAt, unwell }) => [
      ...unwell
        .filter(({ from }) => from < exitAt)
        .map(({ from, to }) => ({ from: Math.max(from, at), to: Math.min(to, forgottenAt) })),
      { from: exitAt, to: forgottenAt },
    ]);
    this.repairs = this.losses.map((at) => ({ from: at, to: this.repairedBy(at) }));
    this.pauses = pausesIn(history);
    this.holds = this.holdsIn(history, runs);
  }

  processOf(pid: number): Process | undefined {
    return this.byPid.get(pid);
  }

  planOf(key: string): TaskPlan | undefined {
    return this.plans.get(key);
  }

  leaseOf(key: string): number {
    return this.planOf(key)?.leaseMs ?? this.leaseMs;
  }

  wasInTrouble(pid: number, from: number, to: number): boolean {
    return meets(this.byPid.get(pid)?.unwell ?? [], from, to);
  }

  /** Whether the process is known to have been where it could not keep its locks. */
  mayHaveLostLocks(pid: number, from: number, to: number): boolean {
    return meets(this.byPid.get(pid)?.mayLoseLocks ?? [], from, to);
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

  /** Whether there were schedulers, and all were well. */
  isCalm(from: number, to: number): boolean {
    return !meets(this.unrest, from, to) && this.wellSchedulers(from, to).length > 0;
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

  /** Whether anything but the runs for `instant` and later ones may have held the task's lock. */
  mayBeLocked(key: string, from: number, to: number, instant = from): boolean {
    return this.holdsOn(key).some(
      (hold) => hold.from <= to && from <= hold.to && (hold.scheduledAt ?? 0) < instant,
    );
  }

  /** Whether the store lost its data in that time, or just before, while a grant was on its way. */
  lostDataIn(from: number, to: number): boolean {
    return this.losses.some((at) => from - this.slackMs <= at && at <= to);
  }

  /** Whether, in that time, replicas were still putting back what the store had lost. */
  wasRepairing(from: number, to: number): boolean {
    return meets(this.repairs, from, to);
  }

  /** The times of the losses that replicas were still making good in that time. */
  lossesUnderRepair(from: number, to: number): number[] {
    return this.repairs.filter((repair) => meets([repair], from, to)).map((repair) => repair.from);
  }

  /** From each loss of data until a lock of that task, if one was put back, has lapsed. */
  afterLosses(key: string): Span[] {
    return this.repairs.map(({ from, to }) => ({ from, to: to + this.leaseOf(key) }));
  }

  mayHaveRestoredLock(key: string, from: number, to: number): boolean {
    return meets(this.afterLosses(key), from, to);
  }

  /** A replica that is in trouble at the loss puts back what it knows only afterwards. */
  private repairedBy(lostAt: number): number {
    const wellAt = ({ at, unwell }: Process) => endOfStretch(unwell, Math.max(at, lostAt));
    const survivors = this.processes.filter(({ at, diedAt }) => at <= lostAt && lostAt < diedAt);
    const stayers = this.schedulers.filter((one) => wellAt(one) + HEARTBEAT_MS < one.exitAt);
    const firstAt = Math.min(this.endAt, ...stayers.map(wellAt));
    const lastAt = Math.max(...survivors.map((one) => Math.min(wellAt(one), one.diedAt)));
    return Math.max(firstAt, lastAt) + HEARTBEAT_MS;
  }

  private holdsIn(history: Entry[], runs: Run[]) {
    const { slackMs } = this;
    const ofRuns = [...byKey(runs.filter(({ mayOverlap }) => !mayOverlap)).values()].flatMap(
      (ofKey) => ofKey.map((run, index) => this.holdOf(run, ofKey[index + 1])),
    );
    // Only one occurrence of a task waits for room, even where its runs may overlap.
    const waits = runs
      .filter(({ mayOverlap }) => mayOverlap && this.concurrency < Infinity)
      .map(({ key, scheduledAt, at }) => ({ key, scheduledAt, from: scheduledAt!, to: at }));
    const unknown = ofType(history, 'unanswered')
      .filter(({ key }) => !this.planOf(key)?.mayOverlap)
      .map(({ key, pid, at }) => ({ key, from: at - slackMs, to: this.lapseAfter(key, pid, at) }));
    // A run that may overlap takes three writes to start, and a replica in trouble may land only
    // some. That costs the occurrence which it was starting, and holds up no later one.
    const halfStarted = ofType(history, 'written')
      .filter(({ pid, at }) => !this.isWell(pid, at, at + 2 * slackMs))
      .map(({ key, at }) => ({ key, from: at, to: at }));
    return byKey([...ofRuns, ...waits, ...unknown, ...halfStarted].sort((a, b) => a.from - b.from));
  }

  /** A run that is to be resumed keeps its lock until it is. */
  private holdOf(run: Run, next: Run | undefined) {
    const { key, pid, at, end, stored, scheduledAt = stored?.scheduledAt } = run;
    const endAt = end?.at ?? this.byPid.get(pid)?.diedAt ?? Infinity;
    const isReleased = this.isWell(pid, endAt, endAt + this.slackMs);
    const freeAt = isReleased ? endAt + this.slackMs : this.lapseAfter(key, pid, endAt);
    const resumedAt = next?.resumed || next?.stored?.resumed ? next.at : 0;
    return { key, scheduledAt, from: at - this.slackMs, to: Math.max(freeAt, resumedAt) };
  }

  /** When a lease that was good at `at` is over. The stall thread can keep it while the trouble lasts. */
  private lapseAfter(key: string, pid: number, at: number): number {
    const { unwell = [], diedAt = Infinity } = this.byPid.get(pid) ?? {};
    const troubleEnd = Math.min(endOfStretch(unwell, at + this.slackMs), diedAt);
    const keptUntil = this.keepsLocksInStall ? Math.max(at, troubleEnd) : at;
    return keptUntil + this.leaseOf(key) + this.slackMs;
  }
}

function processesIn(history: Entry[], roundTripMs: number, maxStallMs: number): Process[] {
  const [troubles, blocks] = [ofType(history, 'trouble'), ofType(history, 'blocked')];
  const exits = ofType(history, 'exit');
  const joinMs = JOIN_TRIPS * roundTripMs;
  const recoveryMsOf = ({ losesNoCall }: EntryOf<'trouble' | 'blocked'>) =>
    (losesNoCall ? LAST_CHANCE_MS : CALL_LIMIT_MS) + RETRY_MS + joinMs;
  return ofType(history, 'boot').map((boot) => {
    const spansOf = (entries: EntryOf<'trouble' | 'blocked'>[]) =>
      entries
        .filter(({ of, at, lastsMs }) => [boot.pid, 'all'].includes(of) && at + lastsMs >= boot.at)
        .map((entry) => ({ from: entry.at, to: entry.at + entry.lastsMs + recoveryMsOf(entry) }));
    const joining = { from: boot.at, to: boot.at + joinMs };
    const [troubled, blocked] = [[joining, ...spansOf(troubles)], spansOf(blocks)];
    const unwell = [...troubled, ...blocked];
    const tooLong = blocked.filter(({ from }) => endOfStretch(blocked, from) - from > maxStallMs);
    const own = exits.filter(({ of }) => of === boot.pid);
    const exitAt = own[0]?.at ?? Infinity;
    const diedAt = own.find(({ isGraceful }) => !isGraceful)?.at ?? Infinity;
    const goodbyeAt = exitAt + 4 * roundTripMs;
    const saidGoodbye = diedAt > goodbyeAt && !meets(unwell, exitAt, goodbyeAt);
    const forgottenAt = saidGoodbye ? goodbyeAt : exitAt + DETECTION_MS;
    const mayLoseLocks = [...troubled, ...tooLong];
    return { ...boot, exitAt, diedAt, forgottenAt, unwell, mayLoseLocks };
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
