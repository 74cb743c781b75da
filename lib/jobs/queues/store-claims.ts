import type { Job, Queue } from 'bullmq';
import type { Versioned } from '../../coordination/record-format.js';
import type { Backend, Runtime } from '../../coordination/runtime.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import { ignore } from '../../support/contain.js';
import { DAY, HOUR, SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { queueKey } from '../collapse-counts.js';
import { scopeOf } from '../lines/bull-layout.js';
import type { Claims, Dispatch } from './claims.js';

interface ClaimRecord extends Versioned<1> {
  readonly jobId?: string | undefined;
  /** The holder before, which counts for as long as `jobId` may have failed to appear. */
  readonly previous?: string | undefined;
  /** Set once the job has had its last attempt. */
  readonly retired?: true | undefined;
}

type Claim = Omit<ClaimRecord, 'v'>;

/** A claim is only as alive as its job, so expiry merely tidies up. */
const claimKind: RecordKind<ClaimRecord> = {
  version: 1,
  ttlMs: ({ jobId, retired }) => (jobId === undefined ? 1 : retired ? HOUR : 730 * DAY),
};

/**
 * Claims in a store, for `via`. A dispatch holds a lease while it writes the claim and then the
 * job. So whoever holds that lease next knows that a claim without a job is void.
 */
export class StoreClaims implements Claims {
  readonly isAtomic = false;

  constructor(
    private readonly queue: Queue,
    private readonly runtime: Runtime,
    private readonly backend: Backend,
  ) {}

  async during<T>(key: string, steps: () => Promise<T>): Promise<T> {
    const name = this.nameOf(key);
    const terms = this.runtime.leaseTerms(name);
    const waitMs = Math.max(2 * terms.leaseMs, 30 * SECOND);
    const lock = await this.backend.locks.acquire(queueKey('dispatch', name), terms, { waitMs });
    if (!lock) {
      throw new SchedulingError(
        'LOCK_TIMEOUT',
        `Another dispatch of "${name}" has not finished, so this one queued nothing. Try again.`,
      );
    }
    try {
      return await steps();
    } finally {
      await lock.release();
    }
  }

  async add(dispatch: Dispatch, over?: Job): Promise<Job> {
    const record = this.record(dispatch.key);
    const holder = await this.findHolder(record);
    if (holder && holder.id !== over?.id) return holder;

    const claim = { jobId: dispatch.options.jobId };
    await record.change((stored) => replaced(stored, { ...claim, previous: holder?.id }));
    const job = await dispatch.add();
    if (holder) await this.rewrite(record, job, claim).catch(ignore);
    return job;
  }

  async holderOf(key: string): Promise<string | undefined> {
    return (await this.findHolder(this.record(key)))?.id;
  }

  release(key: string, job: Job): Promise<void> {
    return this.rewrite(this.record(key), job, {});
  }

  retire(key: string, job: Job): Promise<void> {
    return this.rewrite(this.record(key), job, { jobId: job.id, retired: true });
  }

  private async findHolder(record: StoredRecord<ClaimRecord>): Promise<Job | undefined> {
    const { jobId, previous } = (await record.read()) ?? {};
    if (jobId === undefined) return undefined;
    const job = await this.queue.getJob(jobId);
    return job ?? (previous === undefined ? undefined : this.queue.getJob(previous));
  }

  /** An old job never touches a newer job's claim. */
  private rewrite(record: StoredRecord<ClaimRecord>, job: Job, next: Claim): Promise<void> {
    return record.change((claim) => (claim?.jobId === job.id ? replaced(claim, next) : undefined));
  }

  private record(key: string): StoredRecord<ClaimRecord> {
    return new StoredRecord(this.backend.session, queueKey('claim', this.nameOf(key)), claimKind);
  }

  private nameOf(key: string): string {
    return `${scopeOf(this.queue)}/${key}`;
  }
}

function replaced(
  stored: ClaimRecord | undefined,
  { jobId, previous, retired }: Claim,
): ClaimRecord {
  return { ...stored, v: 1, jobId, previous, retired };
}
