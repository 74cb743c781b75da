import type { RunEnd } from '../../locks/tasks/run-history.js';
import type { RunLease } from '../../locks/tasks/task-lock.js';
import { messageOf } from '../../support/text.js';
import { TaskWork } from '../task-work.js';
import type { Task } from '../task.js';
import type { Rush } from '../timing/rush.js';
import { Run } from './run.js';
import type { RunResult } from './task-context.js';

const LONGEST_STORED_ERROR = 2000;

/** A run whose lease has been granted: it is started, reported, and its lock is freed. */
export class Execution {
  private readonly run: Run;
  private startedAt = NaN;

  constructor(
    private readonly task: Task,
    lease: RunLease,
  ) {
    this.run = new Run(task.runtime, task.definition, lease);
  }

  /** Returns, or throws, whatever the task's chain does. */
  start(): unknown {
    const { task, run } = this;
    this.announceStart();
    this.startedAt = task.runtime.clock.monotonic();
    run.lease.throwIfAborted();
    return task.chain(run);
  }

  /** How the run has ended, given that its chain did not throw. */
  get resultOfReturn(): RunResult {
    const reason = this.run.skipReason;
    return reason ? { status: 'skipped', reason } : { status: 'succeeded' };
  }

  /**
   * Records the result and frees the lock. The timer passes its `rush` and waits for neither; any
   * other caller gets a promise of the release, unless the handler has outlived its timeout.
   */
  end(result: RunResult, rush: Rush | undefined): Promise<void> | undefined {
    const { lock, runtime } = this.task;
    const { lease, lingering } = this.run;
    const durationMs = Math.round(runtime.clock.monotonic() - this.startedAt);
    const end = this.endOf(result, durationMs);
    let released: Promise<void> | undefined;

    // Both writes are queued before listeners hear of the end, so what they ask next sees them.
    lock.outbox.addToHistory(lease.holder, end);
    if (lingering) this.releaseAfter(lingering, end);
    else if (rush) lock.release(lease, end);
    else released = this.release(end);
    if (rush) rush.send(lock.outbox);
    else lock.outbox.send();
    this.announceEnd(result, durationMs);
    return released;
  }

  private release(end: RunEnd): Promise<void> {
    return new Promise((resolve) => this.task.lock.release(this.run.lease, end, resolve));
  }

  private releaseAfter(lingering: Promise<unknown>, end: RunEnd): void {
    const { lock, runtime } = this.task;
    const free = (): void => {
      lock.release(this.run.lease, end);
      lock.outbox.send();
    };
    void runtime.workload.track(lingering.then(free), new TaskWork());
  }

  private endOf({ status, reason, error }: RunResult, durationMs: number): RunEnd {
    const hasFailed = status === 'failed';
    return {
      status,
      reason,
      durationMs,
      error: hasFailed ? messageOf(error).slice(0, LONGEST_STORED_ERROR) : undefined,
      output: this.run.storedOutput,
    };
  }

  private announceStart(): void {
    this.task.runtime.events.emit('TaskStarted', () => {
      const { name, runId, scheduledAt } = this.run.context;
      const latenessMs = Math.max(this.task.ledger.session.now() - scheduledAt.getTime(), 0);
      return { name, runId, scheduledAt, latenessMs };
    });
  }

  private announceEnd({ status, reason, error }: RunResult, durationMs: number): void {
    const { events, report } = this.task.runtime;
    const { name, runId, scheduledAt } = this.run.context;
    if (status === 'succeeded') {
      events.emit('TaskSucceeded', () => ({ name, runId, scheduledAt, durationMs }));
    } else if (reason) {
      events.emit('TaskSkipped', () => ({ name, runId, scheduledAt, reason }));
    } else {
      report(error, { name, runId, source: 'task' });
      events.emit('TaskFailed', () => ({ name, runId, scheduledAt, durationMs, error }));
    }
  }
}
