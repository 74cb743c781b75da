import type { Queue } from 'bullmq';
import type { Runtime } from '../coordination/runtime.js';
import { scopeOf } from '../jobs/lines/bull-layout.js';
import type { QueueCatalog } from '../jobs/queues/queue-catalog.js';
import { realClock, settlesWithin } from '../support/clock.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { checkValue } from '../support/options.js';
import { didYouMean } from '../support/text.js';
import type { Backlog } from '../tasks/telemetry.js';
import { backlogOf } from './backlog.js';
import { SteeredQueue } from './steered-queue.js';

/** BullMQ waits for ever for a Redis that is down. */
const ANSWER_WITHIN_MS = 5 * SECOND;

/** The app's queues, for those who look at their lines. */
export class SteeredQueues {
  constructor(
    private readonly runtime: Runtime,
    private readonly catalog: QueueCatalog,
  ) {}

  /** For a queue or its name. */
  async open(given: unknown): Promise<SteeredQueue> {
    const queue = typeof given === 'string' ? this.named(given.trim()) : (given as Queue);
    checkValue(typeof queue?.getJob === 'function', 'The queue', 'a Queue or its name', given);
    const isShared = this.distinct().filter(({ name }) => name === queue.name).length > 1;
    const name = isShared ? scopeOf(queue) : queue.name;
    const steered = new SteeredQueue(this.runtime, name, queue, this.catalog.tableOf(queue.name));
    const reading = steered.readPolicies();
    if (await settlesWithin(realClock, ANSWER_WITHIN_MS, reading)) {
      return reading.then(() => steered);
    }
    throw new SchedulingError(
      'STORE_UNAVAILABLE',
      `The queue "${queue.name}" gave no answer within ${formatDuration(ANSWER_WITHIN_MS)}.`,
    );
  }

  /** Those under whose policies jobs can wait, by name. */
  async withLines(): Promise<SteeredQueue[]> {
    const all = await Promise.all(this.distinct().map((queue) => this.open(queue)));
    const lined = all.filter(({ policies }) => policies.length > 0);
    return lined.sort((one, other) => one.name.localeCompare(other.name));
  }

  async backlogs(): Promise<Backlog[]> {
    return Promise.all((await this.withLines()).map(backlogOf));
  }

  /** Several modules may register the same queue. */
  private distinct(): Queue[] {
    return [...new Map(this.catalog.all().map((queue) => [scopeOf(queue), queue])).values()];
  }

  private named(name: string): Queue {
    const all = this.distinct();
    const found = all.filter((queue) => queue.name === name || scopeOf(queue) === name);
    if (found.length === 1) return found[0]!;
    const message =
      found.length === 0
        ? `There is no queue named "${name}".${didYouMean(
            name,
            all.map((queue) => queue.name),
          )} ` + `Import BullModule.registerQueue({ name: '${name}' }).`
        : `The app has several queues named "${name}". Name one of ${found.map(scopeOf).join(', ')}.`;
    throw new SchedulingError('UNKNOWN_QUEUE', message);
  }
}
