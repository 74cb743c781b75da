import type { ModulesContainer } from '@nestjs/core';
import type { Queue } from 'bullmq';
import { QueueTarget } from '../outbox/queue-target.js';
import { SchedulingError } from '../support/errors.js';
import { didYouMean, show } from '../support/text.js';
import { type ConnectionOptions, postgresAddress, redisAddress } from './bull-address.js';
import { isSingleton, wrappersOf } from './compat/container.js';
import { classOfInstance } from './providers.js';

/**
 * The queues that the app provides. Only they can be dispatched to, since after a crash the next
 * process must find the queue by the name in a row.
 */
export class OutboxQueues {
  private targets = new Map<Queue, QueueTarget>();
  private readonly approved = new Map<unknown, QueueTarget>();
  private moduleCount = 0;

  constructor(private readonly modules: ModulesContainer) {}

  all(): QueueTarget[] {
    if (this.modules.size !== this.moduleCount) this.scan();
    return [...this.targets.values()];
  }

  /** For a queue or its name. */
  find(given: unknown): QueueTarget {
    const target = this.approved.get(given) ?? this.lookUp(given);
    this.approved.set(given, target);
    return target;
  }

  private lookUp(given: unknown): QueueTarget {
    this.scan();
    const queues = [...this.targets.keys()];
    const queue = queues.find((each) => each === given || each.name === given);
    if (!queue) throw notProvided(given, queues);
    const rivals = queues.filter((each) => each.name === given || nameOf(each) === nameOf(queue));
    if (rivals.every((each) => addressOf(each) === addressOf(queue))) {
      return this.targets.get(queue)!;
    }
    throw new SchedulingError(
      'INVALID_DISPATCH',
      `The app has several queues named "${queue.name}", which the outbox cannot tell apart. ` +
        `Give each its own name or prefix, and pass the Queue and not its name.`,
    );
  }

  private scan(): void {
    this.moduleCount = this.modules.size;
    const wrappers = wrappersOf([...this.modules.values()]).filter(isSingleton);
    const queues = wrappers.map(({ instance }) => instance as unknown).filter(isQueue);
    this.targets = new Map(queues.map((queue) => [queue, new QueueTarget(nameOf(queue), queue)]));
  }
}

// Going by the prototype recognises any copy of BullMQ, and touches no proxy's members.
function isQueue(instance: unknown): instance is Queue {
  const prototype = (classOfInstance(instance)?.prototype ?? {}) as object;
  return 'obliterate' in prototype && Object.hasOwn(instance as object, 'qualifiedName');
}

/** On Postgres the schema does what the prefix does on Redis. */
function nameOf(queue: Queue): string {
  const { schema } = connectionOf(queue);
  return schema ? `${schema}:${queue.name}` : queue.qualifiedName;
}

function addressOf(queue: Queue): string {
  const address = queue.qualifiedName === queue.name ? postgresAddress : redisAddress;
  return `${nameOf(queue)} in ${address(connectionOf(queue))}`;
}

/** The options of the queue's connection, be that a client or the options themselves. */
function connectionOf({ opts }: Queue): ConnectionOptions {
  const connection = opts.connection as string | { options?: object } | undefined;
  if (typeof connection === 'string') return { url: connection, connectionString: connection };
  return (connection?.options ?? connection ?? {}) as ConnectionOptions;
}

function notProvided(given: unknown, queues: readonly Queue[]): SchedulingError {
  const name = String(typeof given === 'object' ? (given as Partial<Queue> | null)?.name : given);
  const hint = didYouMean(
    name,
    queues.map((queue) => queue.name).filter((each) => each !== name),
  );
  return new SchedulingError(
    'INVALID_DISPATCH',
    `The queue ${show(name)} is not one of the app's providers, so no relay would find it.${hint} ` +
      `Import BullModule.registerQueue() for it, and pass what @InjectQueue() gives.`,
  );
}
