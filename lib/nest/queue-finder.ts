import type { ModulesContainer } from '@nestjs/core';
import type { Host, JobQueue } from '../scheduler/host.js';
import { SchedulingError } from '../support/errors.js';
import { didYouMean } from '../support/text.js';
import { allWrappers } from './jobs/provider-watch.js';
import type { Wrapper } from './providers.js';

/** How `getQueueToken` of @nestjs/bullmq, an optional peer, starts its tokens. */
const TOKEN_PREFIX = 'BullQueue_';

/** Finds the queues of `BullModule.registerQueue()`, in whichever module they are. */
export function queueFinder(modules: ModulesContainer): Host['findQueue'] {
  let queues = new Map<string, Wrapper>();
  return (name) => {
    if (!queues.has(name)) queues = registeredQueues(modules);
    const wrapper = queues.get(name);
    if (wrapper) return () => wrapper.instance as JobQueue;
    throw new SchedulingError(
      'INVALID_SCHEDULE',
      `There is no queue named "${name}".${didYouMean(name, [...queues.keys()])} ` +
        `Import BullModule.registerQueue({ name: '${name}' }).`,
    );
  };
}

function registeredQueues(modules: ModulesContainer): Map<string, Wrapper> {
  const queues = new Map<string, Wrapper>();
  for (const wrapper of allWrappers(modules)) {
    const { token } = wrapper;
    if (typeof token !== 'string' || !token.startsWith(TOKEN_PREFIX)) continue;
    queues.set(token.slice(TOKEN_PREFIX.length), wrapper);
  }
  return queues;
}
