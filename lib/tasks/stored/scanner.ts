import { ALL_PARTITIONS } from '../../stores/partitions.js';
import type { IndexEntry } from '../../stores/store.js';
import type { Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { isOutage } from '../../support/errors.js';
import { nextTurn } from '../../support/slices.js';
import { BACKUP_DELAY_MS, LONGEST_SLEEP_MS, RETRY_MS } from '../dispatch/dispatcher.js';
import { visit } from '../dispatch/visit.js';
import { isResult } from '../run/attempt.js';
import type { Slot } from '../run/slots.js';
import type { RunResult } from '../run/task-context.js';
import { Backlog } from './backlog.js';
import type { Handler } from './handler.js';
import { type Share, shareOf } from './shares.js';
import { StoredTask } from './stored-task.js';

/** What one look at the index found. */
interface Findings {
  readonly entries: readonly IndexEntry[];
  readonly now: number;
  /** When to look again, once the entries have been taken up. */
  readonly nextAt: number;
}

type ResultListener = (task: StoredTask, result: RunResult) => void;

/** How soon a schedule that another process has set is noticed. */
const POLL_MS = 2 * SECOND;
/** After waiting this long for room, what was found may have been paused or run meanwhile. */
const FRESH_MS = SECOND;
const SHORTEST_PAUSE_MS = 50;
const MOST_REPORTED = 10_000;
const BATCH = { least: 128, most: 1000 };

/**
 * Finds the due schedules of one handler in the index, and visits each once there
 * is room for it. The index only nominates: the swap of the claim decides.
 */
export class Scanner {
  private state: 'off' | 'asleep' | 'scanning' = 'off';
  /** When to scan next. While scanning, the earliest score that has been heard of meanwhile. */
  private wakeAt = Infinity;
  private timer: Timer | undefined;
  private share: Share = { own: [], backedUp: [] };
  /** The ids of what has been handed on, until its score has moved. */
  private readonly claiming = new Set<string>();
  private readonly backlog: Backlog;
  private readonly batchSize: number;
  /** What the store said when it last failed a visit. Nothing more is taken up until it has recovered. */
  private outage: unknown;
  /** The ids of the entries that have been reported as unusable. The index itself has none. */
  private readonly reported = new Set<string | undefined>();

  constructor(private readonly handler: Handler) {
    this.backlog = new Backlog(handler.cluster.runtime, handler.cluster.session, handler.name);
    this.batchSize = Math.min(Math.max(4 * handler.slots.limit, BATCH.least), BATCH.most);
  }

  /** Starts scanning or, since the replicas or the switches have changed, scans again now. */
  start(): void {
    const { runtime } = this.handler.cluster;
    this.share = shareOf(this.handler.name, this.handler.cluster);
    if (runtime.workload.isStopping) return;
    if (this.state === 'off') {
      this.state = 'asleep';
      this.handler.scoreListeners.add(this.hear);
      runtime.workload.stopping.addEventListener('abort', () => this.stop());
    }
    this.wakeBy(0);
  }

  /** For a caller that stands in for the timer: runs all that is due by now, and waits for it. */
  async runDue(onResult: ResultListener): Promise<void> {
    const through = this.handler.cluster.session.now();
    const share = { own: ALL_PARTITIONS, backedUp: [] };
    const visits = new Set<Promise<unknown>>();
    const start = (entry: IndexEntry, slot: Slot): void => {
      const visiting = this.visitEntry(entry, slot, onResult).finally(() =>
        visits.delete(visiting),
      );
      visits.add(visiting);
    };
    try {
      for (let mayFindMore = true; mayFindMore;) {
        // The end of a run can make its next occurrence due, as in a catch-up.
        const ending = visits.size > 0 && Promise.race(visits);
        const found = await this.scan(share, through);
        if (found.entries.length > 0) await this.takeUp(found, start);
        else if (ending) await ending;
        else mayFindMore = false;
      }
    } finally {
      await Promise.all(visits);
      if (this.state === 'off') this.backlog.end();
    }
  }

  private stop(): void {
    this.state = 'off';
    this.timer?.cancel();
    this.backlog.end();
    this.handler.scoreListeners.delete(this.hear);
  }

  private readonly hear = (collection: string, score: number): void => {
    if (collection === this.handler.collection) this.wakeBy(score);
  };

  private wakeBy(at: number): void {
    if (at >= this.wakeAt) return;
    this.wakeAt = at;
    if (this.state !== 'asleep') return;
    const { session, runtime } = this.handler.cluster;
    const wake = (): void => void outsideContext(() => this.drain());
    this.timer?.cancel();
    this.timer = runtime.clock.setTimer(wake, Math.max(at - session.now(), 0), true);
  }

  private async drain(): Promise<void> {
    const { session, runtime } = this.handler.cluster;
    this.state = 'scanning';
    let nextAt: number;
    try {
      let found: Findings;
      do {
        this.wakeAt = Infinity;
        found = await runtime.workload.chore(this.scan(this.share));
        await this.takeUp(found, (entry, slot) => void this.visitEntry(entry, slot));
      } while (found.entries.length > 0 && !runtime.workload.isStopping);
      this.backlog.end();
      nextAt = found.nextAt > found.now ? found.nextAt : found.now + SHORTEST_PAUSE_MS;
    } catch (error) {
      if (!isOutage(error)) this.report(error);
      nextAt = session.now() + RETRY_MS;
    }
    if (runtime.workload.isStopping) return this.backlog.end();
    const sleepMs = session.store.scope === 'process' ? LONGEST_SLEEP_MS : POLL_MS;
    const at = Math.min(nextAt, this.wakeAt, session.now() + sleepMs);
    this.state = 'asleep';
    this.wakeAt = Infinity;
    this.wakeBy(at);
  }

  /** Looks at this replica's own partitions and then, if it has nothing to do, at those that it backs up. */
  private async scan(share: Share, through = Infinity): Promise<Findings> {
    const { cluster } = this.handler;
    // A store in memory answers at once, and would otherwise keep the event loop to this handler.
    await nextTurn();
    const nothing = { entries: [], now: cluster.session.now(), nextAt: Infinity };
    if (this.isHeld || cluster.runtime.workload.isStopping) return nothing;
    if (this.outage) await this.failAgain();

    const dueBy = Math.min(nothing.now, through);
    let found = await this.scanPartitions(share.own, dueBy, 0);
    if (found.entries.length === 0) {
      const others = await this.scanPartitions(share.backedUp, dueBy, BACKUP_DELAY_MS);
      found = { ...others, nextAt: Math.min(found.nextAt, others.nextAt) };
    }
    if (found.entries.length === 0) return found;
    await Promise.all([
      cluster.replica.read([]),
      this.backlog.begin(found.entries[0]!.score, found.now),
    ]);
    return this.isHeld ? nothing : found;
  }

  /**
   * Throws the outage, which makes for a pause, and forgets it once the failed claims have been
   * withdrawn. A store that reads but refuses writes would otherwise collect those without end.
   */
  private async failAgain(): Promise<never> {
    const { outage } = this;
    const { pendingWrites } = this.handler.cluster;
    await pendingWrites.retry();
    await pendingWrites.settled();
    if (!pendingWrites.hasFailures) this.outage = undefined;
    throw outage;
  }

  private async scanPartitions(
    partitions: readonly number[],
    dueBy: number,
    delayMs: number,
  ): Promise<Findings> {
    if (partitions.length === 0) return { entries: [], now: dueBy, nextAt: Infinity };
    const known = new Set(this.claiming);
    const options = { partitions, through: dueBy - delayMs, limit: this.batchSize + known.size };
    const { entries, now, nextScore = Infinity } = await this.handler.scan(options);
    const fresh = entries.filter(({ id }) => !known.has(id) && !this.claiming.has(id));
    return { entries: fresh, now, nextAt: nextScore + delayMs };
  }

  /** Calls `start` for each entry as room comes free, until what was found has grown old. */
  private async takeUp(
    { entries, now }: Findings,
    start: (entry: IndexEntry, slot: Slot) => void,
  ): Promise<void> {
    const {
      cluster: { session },
      slots,
    } = this.handler;
    for (const entry of entries) {
      const slot = slots.tryToTake() ?? (await slots.take());
      if (!slot || this.outage) return slot?.release();
      const isOld = session.now() - now > FRESH_MS;
      // The room is used even so. Giving it back could lose it to another handler every time.
      if (isOld && !(await this.mayStillStart())) return slot.release();
      start(entry, slot);
      if (isOld) return;
    }
  }

  private async mayStillStart(): Promise<boolean> {
    const { replica, runtime } = this.handler.cluster;
    const reading = await runtime.workload.chore(replica.read([])).catch(ignore);
    return reading !== undefined && !this.isHeld;
  }

  /** Never rejects. */
  private async visitEntry(
    entry: IndexEntry,
    slot: Slot,
    onResult?: ResultListener,
  ): Promise<void> {
    const { session, runtime } = this.handler.cluster;
    const task = new StoredTask(this.handler, entry.id, this.backlog.since);
    let isClaiming = true;
    const onClaimed = (): void => {
      // By the end of a long run, the id may be there for a later visit.
      if (isClaiming) this.claiming.delete(entry.id);
      isClaiming = false;
    };
    this.claiming.add(entry.id);
    try {
      const now = session.now();
      task.record.stored.observe(entry.value, now);
      const found = task.state;
      const next = task.nextOccurrence(now);
      const due = next && next.startAt <= now ? next : undefined;
      const outcome = await visit(task, due, { slot, onStart: onClaimed });
      if (isResult(outcome)) onResult?.(task, outcome);
      if (task.state === found) await runtime.workload.chore(this.putOff(entry, found.wakeAt));
    } catch (error) {
      slot.release();
      if (isOutage(error)) this.outage = error;
      else this.report(error, entry.id);
      const wakeAt = session.now() + (isOutage(error) ? RETRY_MS : MINUTE);
      await runtime.workload.chore(this.putOff(entry, wakeAt));
    } finally {
      onClaimed();
    }
  }

  /** An entry that a visit has left as it was must not stay at the front, in the way of the others. */
  private async putOff({ id, value }: IndexEntry, until = 0): Promise<void> {
    const score = Math.floor(Math.max(until, this.handler.cluster.session.now() + RETRY_MS));
    await this.handler.swap(id, value, { value, score }).catch((error: unknown) => {
      this.outage = error;
    });
  }

  private report(error: unknown, id?: string): void {
    if (this.reported.has(id) || this.reported.size === MOST_REPORTED) return;
    this.reported.add(id);
    this.handler.cluster.runtime.report(error, { name: this.handler.name, id, source: 'store' });
  }

  private get isHeld(): boolean {
    const { cluster, declaration } = this.handler;
    return cluster.switches.effectOn(declaration.rules).heldBy !== undefined;
  }
}
