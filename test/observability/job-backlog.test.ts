import { expect, it } from 'vitest';
import { RateLimited } from '../../lib/index.js';
import { useRedis } from '../jobs/support/backends.js';
import { jobsOf } from '../jobs/support/measures.js';
import { byId, parked, queueWith } from '../jobs/support/queue-app.js';
import { apiServer } from '../steering/webhooks.js';
import { eventually } from '../support/eventually.js';
import { startSdk } from './sdk.js';

const backend = useRedis();

it('reports the backlog by queue, not by tenant, and keeps it when the last worker stops', async () => {
  const { points } = startSdk();
  const jobs = queueWith(backend, [RateLimited(1, '1h', { id: byId })]);
  const worker = await jobs.worker();
  const { queue } = await apiServer(backend, jobs);
  const gauge = async (name) =>
    (await points())[`scheduling.job.${name}`]?.map(({ attributes, value }) => [attributes, value]);
  expect(await gauge('backlog')).toEqual([[{ 'job.queue': jobs.name }, 0]]);
  await queue.addBulk([
    ...jobsOf('acme', 5, 0, { timestamp: Date.now() - 60_000 }),
    ...jobsOf('zeta', 3),
  ]);
  await eventually(async () => expect(await queue.getCompletedCount()).toBe(2));
  await parked(queue, 6);

  await worker.app.close();

  expect(await gauge('backlog')).toEqual([[{ 'job.queue': jobs.name }, 6]]);
  expect((await gauge('longest_wait'))[0][1]).toBeGreaterThanOrEqual(60);
});
