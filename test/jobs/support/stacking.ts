import { randomUUID } from 'node:crypto';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { expect, it } from 'vitest';
import {
  currentLock,
  memoryStore,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { boot } from '../../support/app.js';
import { eventually } from '../../support/eventually.js';
import { drained, gate } from './queue-app.js';
import { decorate, serviceWith } from './service.js';

export const ORDERS = [
  ['above', (ours, theirs) => [ours, theirs]],
  ['below', (ours, theirs) => [theirs, ours]],
];

export function processorWith(name, onMethod, handle) {
  class Handler extends WorkerHost {
    async process(job, _token, signal) {
      return handle(job, signal);
    }
  }
  return Reflect.decorate(
    [Processor(name, { concurrency: 2 })],
    decorate(Handler, 'process', onMethod),
  );
}

export async function bootProcessor(backend, name, type, { imports = [], ...options } = {}) {
  const bull = BullModule.registerQueue({ name, connection: backend.connection });
  const { app } = await boot([type], {
    store: memoryStore(),
    imports: [...imports, bull],
    ...options,
  });
  const queue = app.get(getQueueToken(name));
  await Promise.all([queue.waitUntilReady(), app.get(type).worker.waitUntilReady()]);
  return { app, queue };
}

/** Tests the decorator that `make` gives, whose effect shows `inside` a call or `after` two. */
export function stacksWith(backend, stack, { make, inside = () => true, after, imports = [] }) {
  it('guards a method, and both take effect', async () => {
    const name = `m${randomUUID()}`;
    const body = () => ({ isLocked: currentLock() !== undefined, isWrapped: inside(name) });
    const Service = serviceWith(stack(ShouldBeUnique(), make(name)), body);
    const service = (await boot([Service], { store: memoryStore(), imports })).app.get(Service);

    const results = await Promise.all([service.run(1), service.run(1), service.run(2)]);

    const ran = { isLocked: true, isWrapped: true };
    expect(results).toEqual([ran, undefined, ran]);
    await after?.(name);
  });

  it('makes a job wait, which the other decorator does not take for a run', async () => {
    const name = `j${randomUUID()}`;
    const hold = gate();
    const handle = (_job, signal) =>
      hold.opened.then(() => signal === currentLock().signal && inside(name));
    const type = processorWith(name, stack(WithoutOverlapping(), make(name)), handle);
    const { queue } = await bootProcessor(backend, name, type, { imports });

    await queue.addBulk(Array(2).fill({ name: 'a', data: {} }));
    await eventually(async () => expect(await queue.getDelayedCount()).toBe(1)).finally(hold.open);
    await drained(queue);

    expect(await queue.getCompleted()).toMatchObject(Array(2).fill({ returnvalue: true }));
    await after?.(name);
  });
}
