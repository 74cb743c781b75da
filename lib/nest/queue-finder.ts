import type { ModulesContainer } from '@nestjs/core';
import type { Host, JobQueue } from '../tasks/host.js';
import { SchedulingError } from '../support/errors.js';
import { didYouMean } from '../support/text.js';
import { registeredQueues } from './compat/bullmq.js';
import type { Wrapper } from './compat/container.js';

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
