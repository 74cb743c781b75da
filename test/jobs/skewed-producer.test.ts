import { expect, it } from 'vitest';
import { DebounceFor } from '../../lib/index.js';
import { eventually } from '../support/eventually.js';
import { useRedis } from './support/backends.js';
import { byId, drained, queueWith, useDate } from './support/queue-app.js';

const backend = useRedis();

it('never runs a debounced payload after a newer one from a producer whose clock is behind', async () => {
  // With no store of its own, the app has the clock of BullMQ's Redis.
  const jobs = queueWith(backend, [DebounceFor('20ms', { id: byId })], { store: undefined });
  const [ahead, behind] = [await jobs.producer(), await jobs.producer()];
  await Promise.all([ahead.registry.replicas(), behind.registry.replicas()]);
  const { setElapsed } = useDate();
  setElapsed(60_000);
  const older = await ahead.queue.add('sync', { id: 1, version: 'older' });
  // A third producer has begun to take the identity over, so the next finds it free.
  await older.removeDeduplicationKey();
  setElapsed(0);
  await behind.queue.add('sync', { id: 1, version: 'newer' });

  setElapsed(1000);
  await jobs.worker();
  await eventually(() => expect(jobs.finished).toHaveLength(1));
  await older.promote();
  await drained(ahead.queue);

  expect(jobs.started.map(({ version }) => version)).toEqual(['newer']);
});
