import { sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { hasCode, SchedulingError } from '../../support/errors.js';
import { toJson } from '../../support/json.js';
import type { RunLease } from './run-lease.js';

/** It is stored again with each renewal of the lease. */
const LARGEST_CHECKPOINT_BYTES = 32_000;
const RETRY_MS = SECOND;

/** Stores the progress of one run, in the order in which it is reported. */
export class Checkpoints {
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly lease: RunLease,
    private readonly context: { checkpoint: unknown },
  ) {}

  async save(value: unknown): Promise<void> {
    const { lease, context } = this;
    const { title } = lease.task;
    if (lease.holder.maxResumes === undefined) {
      throw new SchedulingError(
        'INVALID_CHECKPOINT',
        `Task "${title}" saves a checkpoint that nothing would read. Give it resumable().`,
      );
    }
    const text = toJson(value, {
      code: 'INVALID_CHECKPOINT',
      what: `The checkpoint of task "${title}"`,
      mostBytes: LARGEST_CHECKPOINT_BYTES,
      advice: 'Save a position, such as the last id, and keep the rest in your database.',
    });
    const saving = this.last.then(() => this.store(text));
    this.last = saving.catch(ignore);
    await saving;
    // A retry goes on from here as well.
    context.checkpoint = JSON.parse(text);
    // A run that has been told to stop keeps its progress, and then stops here.
    lease.throwIfAborted();
  }

  /** A short outage must not fail the run, so this waits for as long as the lease lasts. */
  private async store(text: string): Promise<void> {
    const { lease } = this;
    for (;;) {
      try {
        return await lease.saveCheckpoint(text);
      } catch (error) {
        if (!hasCode(error, 'STORE_UNAVAILABLE')) throw error;
        await sleep(lease.task.runtime.clock, RETRY_MS, lease.signal);
        lease.throwIfAborted();
      }
    }
  }
}
