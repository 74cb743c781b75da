import type { Runtime } from '../coordination/runtime.js';
import { CollapseReporter } from './collapse-reporter.js';

export interface JobServices {
  readonly runtime: Runtime;
  readonly collapses: CollapseReporter;
}

/**
 * The runtime, once it exists. Queues and methods are guarded from the moment they are made, which
 * can be before the app has worked out its options.
 */
export class Services {
  private current: JobServices | undefined;
  private announce!: (services: JobServices) => void;
  private readonly ready = new Promise<JobServices>((resolve) => (this.announce = resolve));

  provide(runtime: Runtime): void {
    this.current = { runtime, collapses: new CollapseReporter(runtime) };
    this.announce(this.current);
  }

  use<T>(work: (services: JobServices) => Promise<T>): Promise<T> {
    return this.current ? work(this.current) : this.ready.then(work);
  }
}
