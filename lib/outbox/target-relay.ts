import type { Lock } from '../coordination/held-lock.js';
import type { LockService } from '../coordination/lock-service.js';
import { Alarm } from '../support/alarm.js';
import { cleanStart } from '../support/clean-text.js';
import { realClock, sleep } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { SECOND } from '../support/duration.js';
import { messageOf } from '../support/text.js';
import { BATCH_ROWS, type OutboxTable, type Row } from './table.js';
import {
  allEnded,
  type Dispatch,
  type Entry,
  type Handover,
  readDispatch,
  type Target,
} from './target.js';

export interface RelayParts {
  readonly table: OutboxTable;
  /** In the outbox's own database, so that no other server's outage stops a relay. */
  readonly locks: LockService;
  /** Aborts when shutdown begins. */
  readonly stopping: AbortSignal;
  onFailure(target: string, error: unknown): void;
  onSetAside(target: string, row: Row, error: unknown): void;
}

// These only trade latency against load. Nothing tells of a commit through a pooler, so the process
// that made a dispatch looks for it: often at first, and then ever more seldom.
const LOOKS_PER_WAIT = 4;
const LOOK_FOR_MS = 4 * SECOND;
const MOST_AWAITED = 10_000;
/** The lock is kept for this long after the last row, and asked for no more often. */
const LINGER_MS = 20;
const RETRY_MS = SECOND;
const LONGEST_ERROR = 1000;

/** Hands over the rows of one target. A lock lets one process do so at a time, which keeps their order. */
export class TargetRelay {
  private readonly alarm = new Alarm(realClock);
  /** The dispatches of this process that it has yet to see committed. */
  private readonly awaited = new Set<string>();
  private writtenAt = -Infinity;
  private readAt = -Infinity;
  /** What has been handed over or refused, and is still in the table. */
  private readonly ended: Omit<Handover, 'checkLock'> = { sent: [], refused: [] };
  /** It never rejects. */
  running: Promise<void> | undefined;

  constructor(
    private readonly target: Target,
    private readonly parts: RelayParts,
  ) {}

  /** For a dispatch whose transaction is about to end. */
  expect({ id }: Dispatch): void {
    const wasQuiet = this.awaited.size === 0 || since(this.writtenAt) > LINGER_MS;
    // Those that are rolled back, or that another process hands over, are never seen.
    if (this.awaited.size >= MOST_AWAITED) this.awaited.clear();
    this.awaited.add(id);
    this.writtenAt = realClock.monotonic();
    if (this.running && wasQuiet) this.alarm.ring();
    this.wake();
  }

  /** For rows that are known to wait. */
  wake(): void {
    this.running ??= outsideContext(() => this.run());
  }

  private async run(): Promise<void> {
    const { stopping, onFailure } = this.parts;
    do {
      try {
        await this.lockAndRelay();
        await this.waitForCommit();
      } catch (error) {
        onFailure(this.target.name, error);
        await sleep(realClock, RETRY_MS, stopping);
      }
    } while (this.isExpecting());
    this.awaited.clear();
    this.running = undefined;
  }

  /** The lock is asked for while the app commits, so that neither waits for the other. */
  private async lockAndRelay(): Promise<void> {
    await this.target.ready?.();
    await this.recordEnded();
    const lock = await this.parts.locks.acquire(`outbox:${this.target.name}`);
    // Its holder is busy, and will come upon our rows too.
    if (!lock) return sleep(realClock, LINGER_MS, this.parts.stopping);
    try {
      await this.relay(lock);
    } finally {
      await lock.release();
    }
  }

  /** Looks without the lock, which other processes would otherwise wait for as we slow down. */
  private async waitForCommit(): Promise<void> {
    while (this.isExpecting() && since(this.writtenAt) > LINGER_MS) {
      await this.alarm.sleep(since(this.writtenAt) / LOOKS_PER_WAIT);
      if (since(this.writtenAt) <= LINGER_MS || !this.isExpecting()) return;
      if ((await this.parts.table.firstIds([this.target.name])).size > 0) return;
    }
  }

  private async relay(lock: Lock): Promise<void> {
    const { table, stopping } = this.parts;
    const { name } = this.target;
    let rows = await table.read(name);
    for (;;) {
      // In a backlog the next batch is read while this one is handed over.
      const next = rows.length === BATCH_ROWS ? table.read(name, rows) : undefined;
      if (rows.length > 0) await allEnded([this.handOver(rows, lock), ...(next ? [next] : [])]);
      if (stopping.aborted || since(Math.max(this.readAt, this.writtenAt)) > LINGER_MS) return;
      if (!next) await this.pauseAfter(rows);
      rows = await (next ?? table.read(name));
    }
  }

  /** The busier it is, the longer a pause pays, since it makes the next batch larger. */
  private pauseAfter(rows: readonly Row[]): Promise<void> {
    if (rows.length > 1) return sleep(realClock, Math.min(rows.length, LINGER_MS));
    if (this.awaited.size === 0) return this.alarm.sleep(LINGER_MS / LOOKS_PER_WAIT);
    return sleep(realClock, Math.min(since(this.writtenAt), LINGER_MS) / LOOKS_PER_WAIT);
  }

  private async handOver(rows: readonly Row[], lock: Lock): Promise<void> {
    const entries = rows.flatMap((row) => this.entryOf(row) ?? []);
    const checkLock = (): void => lock.signal.throwIfAborted();
    try {
      await this.target.handOver(entries, { ...this.ended, checkLock });
    } finally {
      await this.recordEnded();
    }
    this.readAt = realClock.monotonic();
  }

  private entryOf(row: Row): Entry<Dispatch> | undefined {
    try {
      const dispatch = readDispatch(row);
      this.awaited.delete(dispatch.id);
      return { ...row, dispatch };
    } catch (error) {
      return void this.ended.refused.push({ row, error });
    }
  }

  /** If this fails it is the first thing to be tried again, so this process sends no row twice. */
  private async recordEnded(): Promise<void> {
    const { table, onSetAside } = this.parts;
    const { sent, refused } = this.ended;
    if (sent.length > 0) await table.delete(this.target.name, sent);
    sent.length = 0;
    for (; refused[0]; refused.shift()) {
      const { row, error } = refused[0];
      await table.setAside(this.target.name, row, cleanStart(messageOf(error), LONGEST_ERROR));
      onSetAside(this.target.name, row, error);
    }
  }

  private isExpecting(): boolean {
    const isRecent = since(this.writtenAt) < LOOK_FOR_MS;
    return this.awaited.size > 0 && isRecent && !this.parts.stopping.aborted;
  }
}

function since(time: number): number {
  return realClock.monotonic() - time;
}
