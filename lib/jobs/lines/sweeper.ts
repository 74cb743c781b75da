import { StoredRecord } from '../../coordination/stored-record.js';
import { realClock, type Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { Census } from './census.js';
import {
  describeLines,
  listQueue,
  sweepKey,
  sweepKind,
  type SweepRecord,
  totalOf,
} from './line-report.js';
import { isParkingDelay, PARKING_MS } from './parked.js';
import type { QueueLines } from './queue-lines.js';

const TICK_MS = 2 * SECOND;
/** A queue with no policy has parked jobs only after a deploy that removed one. */
const TICK_WITHOUT_POLICIES_MS = MINUTE;
const GAP_MS = { least: 3 * SECOND, most: 5 * MINUTE };
/** A long backlog is swept less often, so that sweeping takes the same share of the time. */
const GAP_PER_SWEEP_TIME = 30;

/**
 * Sees to it that no parked job is forgotten, whoever has died and whatever the store has lost. The
 * workers of a queue take turns to count its parked jobs, wake every line and report the longest.
 */
export class Sweeper {
  private readonly record: StoredRecord<SweepRecord>;
  private timer: Timer | undefined;

  constructor(
    private readonly lines: QueueLines,
    private readonly hasPolicies: boolean,
  ) {
    const { runtime, queue } = lines;
    this.record = new StoredRecord(
      runtime.backend().session,
      sweepKey(queue.qualifiedName),
      sweepKind,
    );
    this.plan(hasPolicies ? 0 : TICK_MS);
  }

  /** Has another worker sweep at once, to take over the lines that this one watched. */
  stop(): void {
    const { runtime, watching } = this.lines;
    this.timer?.cancel();
    if (watching.size === 0) return;
    const handOver = this.record.change((record) => record && { ...record, nextAt: 0 });
    runtime.beforeClosing(handOver);
  }

  // On the real clock, as BullMQ is, so that a test which skips a month does not sweep all through it.
  private plan(delayMs: number): void {
    if (this.lines.runtime.workload.isStopping) return;
    const planNext = (): void => this.plan(this.hasPolicies ? TICK_MS : TICK_WITHOUT_POLICIES_MS);
    // The store has logged its failure, BullMQ has emitted its own, and the next tick tries again.
    this.timer = realClock.setTimer(() => void this.tick().catch(ignore).then(planNext), delayMs);
  }

  private async tick(): Promise<void> {
    if (this.lines.queue.closing) return;
    await this.lines.intake?.look();
    if ((await this.hasParkedJobs()) && (await this.claim())) await this.sweep();
  }

  private async hasParkedJobs(): Promise<boolean> {
    const [last] = await this.lines.queue.getJobs(['delayed'], 0, 0, false);
    return last !== undefined && (last.delay > PARKING_MS || isParkingDelay(last.delay));
  }

  private claim(): Promise<boolean> {
    return this.record.update(
      (record, now) => {
        // A worker that knows no policy leaves the jobs alone for as long as others do know one.
        const isDue = !record || (this.hasPolicies && record.nextAt <= now);
        if (!isDue) return { result: false };
        const gapMs = record?.gapMs ?? GAP_MS.least;
        const next = {
          v: 1 as const,
          lines: [],
          ...record,
          gapMs,
          nextAt: Math.floor(now) + gapMs,
        };
        return { next, result: true };
      },
      { readsFirst: true },
    );
  }

  private async sweep(): Promise<void> {
    const { lines } = this;
    const startedAt = realClock.monotonic();
    const found = await new Census(lines).take();
    if (lines.runtime.workload.isStopping) return;
    const report = await describeLines(lines, found);
    const waiting = totalOf(lines.queue.name, found, report);
    const tookMs = realClock.monotonic() - startedAt;
    for (const { needs } of found) lines.watchOf(needs).takeOver();
    const gapMs = Math.round(
      Math.min(Math.max(tookMs * GAP_PER_SWEEP_TIME, GAP_MS.least), GAP_MS.most),
    );
    await this.record.change((record, now) => {
      return { ...record, v: 1, gapMs, nextAt: Math.floor(now) + gapMs, lines: report, waiting };
    });
    if (report.length > 0) await listQueue(lines.runtime, lines.queue.qualifiedName);
  }
}
