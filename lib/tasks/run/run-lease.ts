import { floorFence, type Grant, Lease } from '../../coordination/lease.js';
import type { RunEnd } from '../history.js';
import { eventOf } from '../state/commands.js';
import { NEW_STATE, type OpenRun } from '../state/task-state.js';
import type { Applied, TaskRecord } from '../task-record.js';
import type { LocalTask } from '../task.js';

/** The lock of one run, from its claim until the store has its end. */
export class RunLease extends Lease {
  /** The record that the lease is renewed in. */
  private record: TaskRecord;

  constructor(
    private readonly task: LocalTask,
    readonly holder: OpenRun,
    claim: Applied,
  ) {
    const { runtime, name, definition, cluster } = task;
    const token = floorFence(claim.state.fence, claim.answeredAt);
    const terms = runtime.leaseTerms(name, { capMs: definition.capMs, session: cluster.session });
    super(runtime.clock, terms, token, grantOf(holder, claim));
    this.record = task.ownRecord;
    cluster.leases.set(name, (cluster.leases.get(name) ?? new Set()).add(this));
  }

  /**
   * Gives the run a record of its own, so that it contends with no other run of its task. The
   * task's record has the run until its own does, so no crash in between can hide it.
   */
  async moveOut(): Promise<boolean> {
    const { task, holder, record: parent } = this;
    const record = task.runRecord(parent, holder.number);
    await record.stored.change(() => ({ ...NEW_STATE, fence: this.fencingToken, open: [holder] }));
    this.record = record;
    return eventOf(await parent.apply({ type: 'move-out', run: holder }), 'granted') !== undefined;
  }

  /** Takes back a claim under which nothing ran. */
  withdraw(): Promise<void> {
    this.letGo();
    return withdrawClaim(this.task, this.holder.owner, () => this.leaveOwnRecord(false));
  }

  /** Writes the run into the history. Nothing waits for that, and an outage only delays it. */
  recordEnd(end: RunEnd): void {
    const { cluster, ownRecord } = this.task;
    void cluster.pendingWrites.send(() => ownRecord.addToHistory(this.holder, end));
  }

  /** Frees the lock, and resolves once the store has done so or has failed to. */
  release(hasSucceeded: boolean): Promise<void> {
    const { task, holder: run, fencingToken: token } = this;
    this.checkDeadlines();
    this.letGo();
    return task.cluster.pendingWrites.send(async () => {
      if (this.record !== task.ownRecord) await this.leaveOwnRecord(hasSucceeded);
      await task.ownRecord.apply({ type: 'finish', run, token, hasSucceeded });
      task.cluster.activeRuns.delete(run.owner);
    });
  }

  protected async renew(): Promise<Grant | undefined> {
    const { holder, terms, fencingToken: token } = this;
    const { owner } = holder;
    const renewal = await this.record.apply({
      type: 'renew',
      owner,
      leaseMs: terms.leaseMs,
      token,
    });
    const run = eventOf(renewal, 'granted')?.run;
    return run && grantOf(run, renewal);
  }

  protected free(): void {
    const { owner } = this.holder;
    void this.task.cluster.pendingWrites.send(() => this.record.apply({ type: 'evict', owner }));
  }

  private async leaveOwnRecord(hasSucceeded: boolean): Promise<void> {
    if (this.record === this.task.ownRecord) return;
    await this.record.apply({ type: 'finish', run: this.holder, token: 0, hasSucceeded });
  }

  private letGo(): void {
    const { cluster, name } = this.task;
    this.end();
    const leases = cluster.leases.get(name);
    if (leases?.delete(this) && leases.size === 0) cluster.leases.delete(name);
  }
}

/** For a claim that may have landed although nothing will run under it. It outlasts an outage. */
export function withdrawClaim(
  { cluster, ownRecord }: LocalTask,
  owner: string,
  beforehand?: () => Promise<void>,
): Promise<void> {
  return cluster.pendingWrites.send(async () => {
    await beforehand?.();
    await ownRecord.apply({ type: 'withdraw', owner });
    cluster.activeRuns.delete(owner);
  });
}

function grantOf({ until, status }: OpenRun, { askedAt, answeredAt }: Applied): Grant {
  return { until, askedAt, answeredAt, isRestored: status === 'restored' };
}
