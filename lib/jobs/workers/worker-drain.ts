import type { Worker } from 'bullmq';
import type { Runtime } from '../../locks/runtime.js';
import { ignore } from '../../support/contain.js';

/** Stops the app's workers when shutdown begins, and has it wait for their running jobs. */
export class WorkerDrain {
  private readonly busy = new Set<Worker>();

  constructor(
    private readonly runtime: Runtime,
    findWorkers: () => Worker[],
  ) {
    runtime.workload.stopping.addEventListener('abort', () => {
      for (const worker of findWorkers()) this.drain(worker);
    });
  }

  /** Cuts off the workers whose jobs outlasted the timeout, so that nothing waits for them again. */
  async finish(): Promise<void> {
    await this.runtime.drain();
    await Promise.all([...this.busy].map((worker) => worker.close(true)));
  }

  // A close that waits cannot be turned into one that does not, so this only pauses.
  private drain(worker: Worker): void {
    if (worker.closing) return;
    const { workload } = this.runtime;
    const work = { abort: (reason: Error) => worker.cancelAllJobs(reason.message) };
    const done = (): void => {
      this.busy.delete(worker);
      workload.end(work);
    };
    this.busy.add(worker);
    workload.begin(work);
    worker.once('closed', done);
    void worker.pause().catch(ignore).then(done);
  }
}
