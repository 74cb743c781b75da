import type { ScheduleType, SpecFor } from '../tasks/stored/schedule-type.js';
import type { ScheduleId } from '../tasks/stored/spec.js';
import { checkValue } from '../support/options.js';
import type { NewJob, QueueTarget } from './queue-target.js';
import type { Relay } from './relay.js';
import type { ScheduleTarget } from './schedule-target.js';
import type { OutboxTransaction } from './transaction.js';

/** A `Queue` of BullMQ that the app provides, or its name. */
export type OutboxQueue<Name, Data, Options> =
  string | { readonly name: string; add(name: Name, data: Data, opts?: Options): unknown };

/** @internal */
export interface OutboxParts {
  /** Throws if the app has no database for an outbox. */
  relay(): Relay;
  /** Throws if the app does not provide the queue. */
  queueTarget(queue: unknown): QueueTarget;
  readonly scheduleTarget: ScheduleTarget;
}

/**
 * Dispatches jobs and changes stored schedules inside the app's own transaction, so that they happen
 * if and only if it commits. Inject it, and await each call before the transaction ends.
 */
export class Outbox {
  private readonly parts: OutboxParts;

  /** @internal */
  constructor(parts: OutboxParts) {
    this.parts = parts;
  }

  /** `queue.add()` once `tx` has committed. What that would refuse is refused here. */
  add<Name = string, Data = unknown, Options = object>(
    tx: OutboxTransaction,
    queue: OutboxQueue<Name, Data, Options>,
    name: NoInfer<Name>,
    data: NoInfer<Data>,
    opts?: NoInfer<Options>,
  ): Promise<void> {
    return this.addBulk(tx, queue, [{ name, data, opts }]);
  }

  /** `queue.addBulk()` once `tx` has committed. If one job is refused, none is dispatched. */
  async addBulk<Name = string, Data = unknown, Options = object>(
    tx: OutboxTransaction,
    queue: OutboxQueue<Name, Data, Options>,
    jobs: readonly NoInfer<{ name: Name; data: Data; opts?: Options | undefined }>[],
  ): Promise<void> {
    checkValue(Array.isArray(jobs), 'The third argument of addBulk()', 'a list of jobs', jobs);
    const relay = this.parts.relay();
    const target = this.parts.queueTarget(queue);
    const dispatches = (jobs as NewJob[]).map((job) => target.prepare(job));
    await relay.write(tx, target, dispatches);
  }

  /** `StoredSchedules.set()` once `tx` has committed. What that would refuse is refused here. */
  async setSchedule<Data = unknown>(
    tx: OutboxTransaction,
    handler: ScheduleType<Data>,
    id: ScheduleId,
    spec: SpecFor<Data>,
  ): Promise<void> {
    const target = this.parts.scheduleTarget;
    await this.parts.relay().write(tx, target, [target.prepareSet(handler, id, spec)]);
  }

  /** `StoredSchedules.delete()` once `tx` has committed. */
  async deleteSchedule(tx: OutboxTransaction, handler: string, id: ScheduleId): Promise<void> {
    const target = this.parts.scheduleTarget;
    await this.parts.relay().write(tx, target, [target.prepareDelete(handler, id)]);
  }

  /**
   * Resolves once all that is committed has been handed over or set aside. It waits through an outage
   * of a queue, and rejects with `STORE_UNAVAILABLE` if the outbox's database does not answer.
   */
  async flush(): Promise<void> {
    await this.parts.relay().flush();
  }
}
