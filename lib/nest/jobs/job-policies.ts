import { readFunction, readText } from '../../support/options.js';
import type { Method } from './interception.js';
import type { JobsHost } from './jobs-host.js';

/** The job policies of the app, for workers that are no `@Processor`. Inject it. */
export class JobPolicies {
  private readonly host: JobsHost;

  /** @internal */
  constructor(host: JobsHost) {
    this.host = host;
  }

  /**
   * Returns a processor for `new Worker()` that runs `handler` under the policies of a queue. They
   * are those of its `@Processor` class, which the app provides or lists in `forFeature()`.
   */
  wrap<Job, Result>(
    queueName: string,
    handler: (job: Job, token?: string, signal?: AbortSignal) => Result | Promise<Result>,
  ): (job: Job, token?: string, signal?: AbortSignal) => Promise<Result> {
    readFunction('The handler given to JobPolicies.wrap()', handler);
    const name = readText('The queue name of JobPolicies.wrap()', queueName);
    return this.host.addOwnWorker(name, handler as Method) as () => Promise<Result>;
  }
}
