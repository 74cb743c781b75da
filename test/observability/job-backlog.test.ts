import { expect, it } from 'vitest';
import { MaxConcurrent } from '../../lib/index.js';
import { useRedis } from '../jobs/support/backends.js';
import { jobsOf } from '../jobs/support/measures.js';
import { byId, gate, queueWith } from '../jobs/support/queue-app.js';
import { startSdk } from './sdk.js';

const PATIENCE = { timeout: 40_000, interval: 100 };

const backend = useRedis();

it('reports the jobs that wait for a limit by queue, not by tenant, and zero once they have run', async () => {
  const { points } = startSdk();
  const hold = gate();
  const jobs = queueWith(backend, [MaxConcurrent(1, { id: byId })], { handle: () => hold.opened });
  const { queue } = await jobs.worker();
  const gauge = async (name) =>
    (await points())[`scheduling.job.${name}`]?.map(({ attributes, value }) => [attributes, value]);

  await queue.addBulk([...jobsOf('acme', 5), ...jobsOf('zeta', 3)]);

  await expect.poll(() => gauge('backlog'), PATIENCE).toEqual([[{ 'job.queue': jobs.name }, 6]]);
  expect((await gauge('longest_wait'))[0][1]).toBeGreaterThan(0);
  hold.open();
  await expect.poll(() => gauge('backlog'), PATIENCE).toEqual([[{ 'job.queue': jobs.name }, 0]]);
}, 120_000);
