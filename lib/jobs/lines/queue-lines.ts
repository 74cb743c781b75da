import type { Job, Queue } from 'bullmq';
import { Remembered } from '../../coordination/remembered.js';
import type { Runtime } from '../../coordination/runtime.js';
import type { BullInternals } from '../bull-internals.js';
import { type JobNeeds, needsOfJob } from '../needs.js';
import { isLimit } from '../policy.js';
import type { PolicyTable } from '../policy-table.js';
import type { Entrant, Taken } from './entrant.js';
import { Intake } from './intake.js';
import { JobLine } from './job-line.js';
import { LineWatch, type WatchContext } from './line-watch.js';
import { Pace } from './lobby.js';
import { OrderedEntrant } from './ordered-entrant.js';
import { UnorderedEntrant } from './unordered-entrant.js';

/** The lines of one queue, as this process deals with them. */
export class QueueLines implements WatchContext {
  readonly watching = new Set<LineWatch>();
  /** Only a queue with ordered jobs has one. */
  readonly intake: Intake | undefined;
  /** The ordered jobs that have run here, until BullMQ has recorded how they ended. */
  readonly running = new WeakMap<Job, OrderedEntrant>();
  readonly pace = new Pace();
  /** Whether no job of the queue has a limit to meet besides its lock. */
  readonly hasOnlyLocks: boolean;
  private readonly watches = new Remembered<LineWatch>();

  constructor(
    readonly runtime: Runtime,
    readonly queue: Queue,
    private readonly table: PolicyTable,
    private readonly bull: BullInternals,
  ) {
    this.hasOnlyLocks = !table.all.some(isLimit);
    this.intake = table.hasOrder ? new Intake(this) : undefined;
  }

  needsOf(job: Job): JobNeeds | undefined {
    try {
      const policies = this.table.toRun(job.name);
      return policies && needsOfJob(this.runtime, job, policies);
    } catch {
      // The worker that takes the job fails it with the reason.
      return undefined;
    }
  }

  lineOf(needs: JobNeeds): JobLine {
    return this.watchOf(needs).line;
  }

  watchOf({ line: key, via, isOrdered }: JobNeeds): LineWatch {
    const known = this.watches.get(key);
    if (known) return known;
    const line = new JobLine(
      this.runtime.backend(via).session,
      key,
      isOrdered,
      this.runtime.owners,
    );
    return this.watches.add(key, new LineWatch(line, this));
  }

  entrantFor(taken: Taken): Entrant {
    return new (taken.needs.isOrdered ? OrderedEntrant : UnorderedEntrant)(this, taken);
  }

  /** Call it when BullMQ has recorded an attempt. */
  noteAttempt(job: Job): void {
    if (job.finishedOn) this.running.get(job)?.finish();
  }

  /** A job that can be moved without having been read, over the connection of another's worker. */
  handleOn(jobId: string, other: Job): Job {
    const JobClass = other.constructor as typeof Job;
    return new JobClass(this.bull.workerOf(other), other.name, {}, {}, jobId);
  }

  stop(): void {
    for (const watch of this.watching) watch.stop();
  }
}
