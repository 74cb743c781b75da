import type { Worker } from 'bullmq';
import type { Runtime } from '../../coordination/runtime.js';
import type { BullInternals } from '../bull-internals.js';

/** Stops the app's workers when shutdown begins, and has it wait for their running jobs. */
export class WorkerDrain {
  /** The workers that are still closing, each with the way to stop waiting for it. */
  private readonly closing = new Map<Worker, () => void>();

  constructor(
    private readonly runtime: Runtime,
    private readonly bull: BullInternals,
    findWorkers: () => Worker[],
  ) {
    runtime.workload.stopping.addEventListener('abort', () => {
      for (const worker of findWorkers()) this.close(worker);
    });
  }

  /** Cuts off the workers whose jobs outlasted the timeout, so that nothing waits for them again. */
  async finish(): Promise<void> {
    await this.runtime.drain();
    for (const [worker, done] of this.closing) {
      await this.bull.cutOff(worker).then(done, done);
    }
  }

  private close(worker: Worker): void {
    const { workload } = this.runtime;
    // BullMQ declares the reason as text, and passes anything on. The error's code marks it as ours.
    const work = { abort: (reason: Error) => worker.cancelAllJobs?.(reason as never) };
    const done = (): void => {
      this.closing.delete(worker);
      workload.end(work);
    };
    this.closing.set(worker, done);
    workload.begin(work);
    worker.close().then(done, done);
  }
}
