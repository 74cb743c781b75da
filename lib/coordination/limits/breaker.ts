import { ignore } from '../../support/contain.js';
import { DAY } from '../../support/duration.js';
import { keyBeside } from '../keys.js';
import { MergingRecord } from '../merging-record.js';
import type { Versioned } from '../record-format.js';
import { type Demand, Limit, type LimitHost, type Outcome, type Permit } from './limit.js';

interface BreakerRecord extends Versioned<1> {
  /** In a row. */
  readonly failures: number;
  /** Set from the failure that was one too many until a trial succeeds. */
  readonly pausedUntil?: number | undefined;
}

/**
 * - `passing`: everything may start.
 * - `paused`: nothing may.
 * - `on-trial`: the pause is over, and one at a time may try.
 */
type BreakerState = 'passing' | 'paused' | 'on-trial';

/** Failures are forgotten when nothing has been tried for this long after their pause. */
const KEEP_FAILURES_MS = 7 * DAY;

/** A circuit breaker: so many failures in a row pause everything, and then one tries. */
export class Breaker extends Limit {
  readonly kind = 'breaker';
  private readonly record: MergingRecord<BreakerRecord>;

  constructor(
    locks: LimitHost,
    key: string,
    private readonly durationMs: number,
  ) {
    super(locks, key);
    this.record = new MergingRecord<BreakerRecord>(locks.session, key, {
      version: 1,
      ttlMs: ({ failures }) => (failures === 0 ? 1 : durationMs + KEEP_FAILURES_MS),
    });
  }

  async take(demand: Demand): Promise<Permit | undefined> {
    await this.record.refresh();
    if (this.state === 'on-trial') return this.takeTrial(demand);
    if (this.state === 'paused') return undefined;
    return { cancel: async () => {}, note: (outcome) => this.note(demand, outcome, 'passing') };
  }

  room(): number {
    return this.state === 'passing' ? Infinity : 1;
  }

  /** Forgets the failures, and so ends a pause. Resolves to whether there was one. */
  reset(): Promise<boolean> {
    return this.record.merge((record) => ({
      next: record && { ...record, failures: 0, pausedUntil: undefined },
      result: record?.pausedUntil !== undefined,
    }));
  }

  override opensAt(): number | undefined {
    return this.state === 'paused' ? this.record.value!.pausedUntil : undefined;
  }

  private get state(): BreakerState {
    const pausedUntil = this.record.value?.pausedUntil;
    if (pausedUntil === undefined) return 'passing';
    return pausedUntil > this.session.now() ? 'paused' : 'on-trial';
  }

  /** The trial holds a lock, so that another can try if its process dies. */
  private trialOf({ terms }: Demand): Demand {
    return { limit: this.locks.slots(keyBeside(this.key, 'trial')), size: 1, terms };
  }

  private async takeTrial(demand: Demand): Promise<Permit | undefined> {
    const trial = this.trialOf(demand);
    const permit = await trial.limit.take(trial);
    if (!permit) return undefined;
    let isStillDue = false;
    try {
      // The trial before ours may have ended since we looked.
      await this.record.refresh();
      isStillDue = this.state === 'on-trial';
    } finally {
      if (!isStillDue) await permit.cancel();
    }
    if (!isStillDue) return this.take(demand);
    const note = async (outcome: Outcome): Promise<void> => {
      await this.note(demand, outcome, 'on-trial');
      await permit.cancel();
      this.wake();
    };
    return { cancel: permit.cancel, note };
  }

  // It is not repeated after an outage, which could count one failure twice.
  private async note(demand: Demand, outcome: Outcome, startedIn: BreakerState): Promise<void> {
    const hasFailed = outcome.status === 'failed' && (demand.counts?.(outcome.error) ?? true);
    if (!hasFailed && outcome.status !== 'succeeded') return;
    const noting = this.record.merge((record, now) => {
      // Work that began before the pause says nothing about the time after it.
      const isOutdated = startedIn === 'passing' && record?.pausedUntil !== undefined;
      if (isOutdated || (!hasFailed && !record?.failures)) return { result: undefined };
      const failures = hasFailed ? (record?.failures ?? 0) + 1 : 0;
      const pausedUntil = failures >= demand.size ? Math.ceil(now) + this.durationMs : undefined;
      const next = { ...record, v: 1 as const, failures, pausedUntil };
      return { next, result: pausedUntil === record?.pausedUntil ? undefined : next };
    });
    const changed = await noting.catch(ignore);
    if (changed) demand.onChange?.(changed.pausedUntil);
  }
}
