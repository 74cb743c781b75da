import type { Job, Queue } from 'bullmq';
import { SchedulingError } from '../../support/errors.js';
import type { BullInternals } from '../bull-internals.js';
import type { Policies, PolicyTable } from '../policy-table.js';
import type { Services } from '../services.js';
import { BoundQueue } from './bound-queue.js';
import { NameWatch } from './name-watch.js';

interface Entry {
  /** The first processor that declared this queue's policies. */
  declared?: { readonly by: string; readonly table: PolicyTable; readonly names: NameWatch };
  /** One name can be registered on several connections or prefixes. */
  readonly queues: Map<Queue, BoundQueue | undefined>;
  readonly onQueue: (() => void)[];
}

/** Brings each queue of the app together with its policies, whichever turns up first. */
export class QueueCatalog {
  private readonly entries = new Map<string, Entry>();

  constructor(
    private readonly services: Services,
    private readonly bull: BullInternals,
  ) {}

  addProcessor(queueName: string, processorName: string, table: PolicyTable): void {
    const entry = this.entry(queueName);
    entry.declared ??= {
      by: processorName,
      table,
      names: new NameWatch(queueName, table, this.warn),
    };
    if (!entry.declared.table.equals(table)) {
      throw new SchedulingError(
        'INVALID_DECORATOR',
        `${entry.declared.by} and ${processorName} both process the queue "${queueName}" but ` +
          `have different job policies, and either may get any job. Put the decorators on a ` +
          `base class that both extend.`,
      );
    }
    this.bind(entry);
  }

  addQueue(queue: Queue): void {
    const entry = this.entry(queue.name);
    if (!entry.queues.has(queue)) entry.queues.set(queue, undefined);
    for (const resolve of entry.onQueue.splice(0)) resolve();
    this.bind(entry);
  }

  tableOf(queueName: string): PolicyTable | undefined {
    return this.entries.get(queueName)?.declared?.table;
  }

  /** The policies of a job that a worker has taken. */
  policiesOf(queueName: string, jobName: string): Policies | undefined {
    const declared = this.entries.get(queueName)?.declared;
    declared?.names.note(jobName);
    return declared?.table.toRun(jobName);
  }

  /** Resolves once the app has made a queue of that name. Its boot fails if it registers none. */
  async whenMade(queueName: string): Promise<Queue[]> {
    const { queues, onQueue } = this.entry(queueName);
    if (queues.size === 0) await new Promise<void>((resolve) => onQueue.push(resolve));
    return [...queues.keys()];
  }

  /** The queue that a job came from, if the app has it. */
  queueOf({ queueName, queueQualifiedName }: Job): BoundQueue | undefined {
    for (const [queue, bound] of this.entries.get(queueName)?.queues ?? []) {
      if (queue.qualifiedName === queueQualifiedName) return bound;
    }
    return undefined;
  }

  /** Every queue of the app, with or without policies. */
  all(): Queue[] {
    return [...this.entries.values()].flatMap(({ queues }) => [...queues.keys()]);
  }

  /** Each queue name that a processor declared, with the queues that the app has for it. */
  declared(): { name: string; table: PolicyTable; queues: Queue[] }[] {
    return [...this.entries].flatMap(([name, { declared, queues }]) =>
      declared ? [{ name, table: declared.table, queues: [...queues.keys()] }] : [],
    );
  }

  private readonly warn = (message: string): void => {
    void this.services.use(async ({ runtime }) => runtime.log.warn(message));
  };

  private entry(queueName: string): Entry {
    if (!this.entries.has(queueName)) {
      this.entries.set(queueName, { queues: new Map(), onQueue: [] });
    }
    return this.entries.get(queueName)!;
  }

  private bind({ declared, queues }: Entry): void {
    if (!declared || declared.table.all.length === 0) return;
    for (const [queue, bound] of queues) {
      if (!bound) {
        queues.set(
          queue,
          new BoundQueue(queue, declared.table, declared.names, this.services, this.bull),
        );
      }
    }
  }
}
