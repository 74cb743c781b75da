import { floorFence, type Grant, Lease } from '../../coordination/lease.js';
import { ignore } from '../../support/contain.js';
import { MINUTE } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { iso } from '../reports.js';
import { type Command, eventOf } from '../state/commands.js';
import { includes } from '../state/ranges.js';
import {
  type Interruption,
  NEW_STATE,
  type Occurrence,
  type OpenRun,
  type RunEnd,
} from '../state/task-state.js';
import type { Applied, TaskRecord } from '../task-record.js';
import type { LocalTask } from '../task.js';
import type { LocalRun } from './leases.js';
import type { Slot } from './slots.js';

/** One process's claim on one occurrence. It may or may not have been granted. */
export interface Claim {
  readonly task: LocalTask;
  readonly occurrence: Occurrence;
  readonly owner: string;
  /** The record that it is made in. */
  readonly record: TaskRecord;
}

/** Each keeps renewing its lease, so an outage that fails a million schedules must not wake them all. */
const MOST_RESTING = 1000;
const WIND_UP_MS = MINUTE;

/** The lock of one run, from its claim until the store has its end. */
export class RunLease extends Lease implements LocalRun {
  readonly task: LocalTask;
  /** The record that the lease is renewed in. */
  private record: TaskRecord;
  private checkpoint: string | undefined;

  constructor(
    private readonly claim: Claim,
    readonly holder: OpenRun,
    outcome: Applied,
    /** Its room under the cap. */
    private slot: Slot | undefined,
  ) {
    const { runtime, cluster } = claim.task;
    const token = floorFence(outcome.state.fence, outcome.answeredAt);
    super(runtime.clock, claim.task.leaseTerms, token, grantOf(holder, outcome));
    this.task = claim.task;
    this.record = claim.record;
    this.checkpoint = holder.checkpoint;
    cluster.leases.add(this);
  }

  /**
   * Gives the run a record of its own, so that it contends with no other run of its task. The
   * task's record has the run until its own does, so no crash in between can hide it.
   */
  async moveOut(): Promise<boolean> {
    const { task, holder, record: parent } = this;
    const record = task.runRecord(parent, holder.number);
    const moved = { ...NEW_STATE, fence: this.fencingToken, open: [holder] };
    // If this comes so late that another replica has resumed the run, the record is that one's.
    await record.stored.change((found) => (found && found.fence > moved.fence ? undefined : moved));
    this.record = record;
    const outcome = await parent.apply({ type: 'move-out', owner: holder.owner });
    return eventOf(outcome, 'granted') !== undefined;
  }

  /** Takes back a claim under which nothing ran. */
  withdraw(): Promise<void> {
    // The attempt keeps the room, since it may claim again.
    this.letGo();
    return withdraw(this.claim, this.record);
  }

  giveWayTo(scheduledAt: number): void {
    const message = `This run of "${this.task.title}" is replaced by the one for ${iso(scheduledAt)}.`;
    this.abort(new SchedulingError('RUN_REPLACED', message));
  }

  /** Leaves its room to other runs until `pause` ends, and then waits its turn for new room. */
  async withoutRoom(pause: Promise<void>): Promise<void> {
    const { slots, runtime } = this.task;
    if (slots.resting >= MOST_RESTING) return pause;
    slots.resting++;
    this.slot?.release();
    await pause;
    const waits = this.holder.trigger !== 'manual' && !this.isAborted;
    const taking = Promise.resolve(waits ? slots.take() : slots.takeAnyway());
    runtime.clock.noteSleep?.(taking.then(ignore));
    this.slot = await taking;
    slots.resting--;
  }

  /** Rejects with `LOCK_LOST`, and stores nothing, unless the run still has its lock. */
  async saveCheckpoint(checkpoint: string): Promise<void> {
    if (this.isInForce) {
      this.checkpoint = checkpoint;
      if (await this.renew()) return;
    }
    const message = `Task "${this.task.title}" cannot save a checkpoint: this run no longer has the lock.`;
    const error = new SchedulingError('LOCK_LOST', message);
    if (this.isInForce) this.abort(error);
    throw error;
  }

  /** Writes the run into the history. Nothing waits for that, and an outage only delays it. */
  recordEnd(end: RunEnd): void {
    const { cluster, ownRecord, definition } = this.task;
    let isNewest = !definition.allowsOverlap && !end.hadLostLock;
    void cluster.pendingWrites.send(() => {
      const adding = ownRecord.addToHistory(this.holder, end, isNewest);
      // If this fails, other runs may end before the next try.
      isNewest = false;
      return adding;
    });
  }

  /** Frees the lock, and resolves once the store has done so or has failed to. */
  release(hasSucceeded: boolean): Promise<void> {
    const { holder: run, fencingToken: token } = this;
    return this.lastWrite({ type: 'finish', run, token, hasSucceeded });
  }

  /** Leaves the run, with its last checkpoint, for any replica to go on with. */
  async handOver(cause: Interruption['cause']): Promise<void> {
    const { holder, checkpoint } = this;
    await this.lastWrite({ type: 'interrupt', owner: holder.owner, cause, checkpoint });
    await this.task.announceChange();
  }

  protected async renew(): Promise<Grant | undefined> {
    const { holder, terms, checkpoint, fencingToken: token } = this;
    const lease = { owner: holder.owner, leaseMs: terms.leaseMs, token, checkpoint };
    const renewal = await this.record.apply({ type: 'renew', ...lease });
    const run = eventOf(renewal, 'granted')?.run;
    if (run?.replacedBy !== undefined) this.giveWayTo(run.replacedBy);
    return run && grantOf(run, renewal);
  }

  /** Work that has lost its lock counts against the cap while it winds up, but not if it hangs. */
  protected override end(): void {
    super.end();
    const { slot } = this;
    if (slot) this.task.runtime.clock.setTimer(() => slot.release(), WIND_UP_MS);
  }

  protected free(): void {
    const { owner } = this.holder;
    void this.task.cluster.pendingWrites.send(() => this.record.apply({ type: 'evict', owner }));
  }

  private lastWrite(command: Command): Promise<void> {
    const { cluster, ownRecord } = this.task;
    this.checkDeadlines();
    this.slot?.release();
    this.letGo();
    return cluster.pendingWrites.send(async () => {
      const { state } = await this.record.apply(command);
      if (this.record.scope === 'run') {
        // A parallel run that is to be resumed, or has been meanwhile, must stay listed.
        const stays = { type: 'keep-listed', number: this.holder.number } as const;
        if (state.open.length > 0) await ownRecord.apply(stays);
        else if (command.type === 'finish') await ownRecord.apply(command);
      }
      cluster.leases.owners.delete(this.holder.owner);
    });
  }

  private letGo(): void {
    this.slot = undefined;
    this.end();
    this.task.cluster.leases.delete(this);
  }
}

/**
 * For a claim that may have landed although nothing will run under it. It outlasts an outage.
 * `movedTo` is the record that the run may have reached as well.
 */
export function withdraw(
  { task, occurrence, owner, record }: Claim,
  movedTo = record,
): Promise<void> {
  let isMovedBack = false;
  return task.cluster.pendingWrites.send(async () => {
    const run =
      movedTo === record ? undefined : movedTo.state.open.find((one) => one.owner === owner);
    // Another replica may be resuming it already, so a resumable run never goes back.
    const goesBack = run && run.maxResumes === undefined;
    // A retry must not move it back again: once it is withdrawn, its number goes to another run.
    if (goesBack && !isMovedBack) await record.apply({ type: 'move-back', run });
    isMovedBack = true;
    const { state } = await record.apply({ type: 'withdraw', owner, occurrence });
    if (run && !goesBack && includes(state.parallel, run.number)) {
      const resumption = { ...occurrence, source: 'interruption' } as const;
      await movedTo.apply({ type: 'withdraw', owner, occurrence: resumption });
      void task.announceChange();
    } else if (run) await movedTo.apply({ type: 'forget', owner });
    task.cluster.leases.owners.delete(owner);
  });
}

function grantOf({ until, status }: OpenRun, { askedAt, answeredAt }: Applied): Grant {
  return { until, askedAt, answeredAt, isRestored: status === 'restored' };
}
