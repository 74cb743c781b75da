import type { Job } from 'bullmq';
import { lockKind, type LockRecord } from '../../coordination/lock-record.js';
import type { Backend, Runtime } from '../../coordination/runtime.js';
import type { Stalls } from '../../coordination/stall/stalls.js';
import { StoredRecord } from '../../coordination/stored-record.js';
import { Alarm } from '../../support/alarm.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { SECOND } from '../../support/duration.js';

interface Line {
  /** In order of arrival, each with the time at which it returns by itself. */
  readonly parked: Map<string, { readonly job: Job; readonly returnsAt: number }>;
  readonly watcher: Alarm;
}

/** A parked job returns by itself in case this process dies: the longer the line, the later. */
const RETURN_MS = { least: SECOND, perJob: 50, most: 30 * SECOND };
const POLL_MS = { least: 25, most: 500 };
/** Polling this many times per wait so far keeps short holds prompt and long ones cheap. */
const POLLS_PER_WAIT = 10;

/**
 * Jobs that wait for a lock, as delayed jobs, so that they take no worker slot. One watcher per
 * lock brings back one job whenever the lock is free.
 */
export class Parking {
  private readonly lines = new Map<string, Line>();

  constructor(
    private readonly runtime: Runtime,
    private readonly backend: Backend,
  ) {
    runtime.workload.stopping.addEventListener('abort', () => {
      for (const { watcher } of this.lines.values()) watcher.ring();
    });
  }

  hasLine(lockKey: string): boolean {
    return this.lines.has(lockKey);
  }

  async park(lockKey: string, job: Job, token: string | undefined): Promise<void> {
    const ahead = this.lines.get(lockKey)?.parked.size ?? 0;
    const delayMs = Math.min(RETURN_MS.least + ahead * RETURN_MS.perJob, RETURN_MS.most);
    const returnsAt = Date.now() + delayMs;
    await job.moveToDelayed(returnsAt, token);
    const line = this.lines.get(lockKey) ?? this.open(lockKey);
    line.parked.set(job.id!, { job, returnsAt });
  }

  /** Saves the watcher its next poll. */
  noteRelease(lockKey: string): void {
    this.lines.get(lockKey)?.watcher.ring();
  }

  private open(lockKey: string): Line {
    const line = { parked: new Map(), watcher: new Alarm(this.runtime.clock) };
    this.lines.set(lockKey, line);
    void outsideContext(() => this.watch(lockKey, line));
    return line;
  }

  private async watch(lockKey: string, line: Line): Promise<void> {
    const { clock, workload } = this.runtime;
    const record = new StoredRecord<LockRecord>(this.backend.session, lockKey, lockKind);
    const { stalls } = this.backend.locks.stalls.at(lockKey);
    let heldSince = clock.monotonic();
    do {
      const pause = (clock.monotonic() - heldSince) / POLLS_PER_WAIT;
      await line.watcher.sleep(Math.min(Math.max(pause, POLL_MS.least), POLL_MS.most));
      if (workload.isStopping) break;
      if (await isFree(record, stalls)) {
        await bringBackFirst(line);
        heldSince = clock.monotonic();
      }
      forgetReturned(line);
    } while (line.parked.size > 0);
    this.lines.delete(lockKey);
  }
}

async function isFree(record: StoredRecord<LockRecord>, stalls: Stalls): Promise<boolean> {
  try {
    const holder = (await record.read())?.holder;
    return !holder || (await stalls.isOver(holder));
  } catch {
    return false;
  }
}

async function bringBackFirst(line: Line): Promise<void> {
  forgetReturned(line);
  const [first] = line.parked;
  if (!first) return;
  const [jobId, { job }] = first;
  line.parked.delete(jobId);
  // It may have been removed or promoted by hand.
  await job.promote().catch(ignore);
}

// A job that has returned may be delayed again for a retry, and that pause is not ours to cut.
function forgetReturned({ parked }: Line): void {
  const now = Date.now();
  for (const [jobId, { returnsAt }] of parked) {
    if (returnsAt > now) return;
    parked.delete(jobId);
  }
}
