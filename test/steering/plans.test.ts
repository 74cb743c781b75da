import { expect, it } from 'vitest';
import { JobLines, MaxConcurrent, RateLimited } from '../../lib/index.js';
import { useRedis } from '../jobs/support/backends.js';
import { jobsOf } from '../jobs/support/measures.js';
import { byId, gate, parked, queueWith } from '../jobs/support/queue-app.js';
import { createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';

const backend = useRedis();

async function start(policy, settings = {}) {
  const cluster = createCluster();
  const jobs = queueWith(backend, [policy], { cluster, ...settings });
  const worker = await jobs.worker();
  const advanceUntil = (check) =>
    eventually(() => cluster.advance('1s', { awaitRuns: false }).then(check));
  return { ...worker, jobs, advanceUntil };
}

it('has jobs wait while their limit function hangs, and reports it', async () => {
  let plan = new Promise(() => {});
  const { app, queue, jobs, errors, advanceUntil } = await start(
    RateLimited(() => plan, '1h', { id: byId }),
  );
  await queue.addBulk(jobsOf('a', 3));
  await parked(queue, 2);

  await advanceUntil(() => expect(errors[0].error.message).toMatch(/gave no answer within 10s/));

  await parked(queue, 3);
  expect(await app.get(JobLines).get(queue, 'a')).toMatchObject([{ waitsFor: 'limit-function' }]);
  plan = Promise.resolve(10);
  await advanceUntil(() => expect(jobs.finished).toHaveLength(3));
  expect(jobs.failed).toEqual([]);
});

it('lets jobs that wait for a rate go on when their plan is raised', async () => {
  let max = 1;
  const { app, queue, jobs, advanceUntil } = await start(
    RateLimited(async () => max, '1h', { id: byId }),
  );
  await queue.addBulk(jobsOf('a', 4));
  await parked(queue, 3);
  await eventually(async () =>
    expect(await app.get(JobLines).get(queue, 'a')).toMatchObject([{ waitsFor: 'rate' }]),
  );

  max = 4;

  await advanceUntil(() => expect(jobs.finished).toHaveLength(4));
});

it('starts more jobs beside a long one when their plan is raised', async () => {
  let slots = 1;
  const hold = gate();
  const policy = MaxConcurrent(async () => slots, { id: byId });
  const { queue, jobs, advanceUntil } = await start(policy, { handle: () => hold.opened });
  await queue.addBulk(jobsOf('a', 4));
  await parked(queue, 3);

  slots = 3;

  await advanceUntil(() => expect(jobs.started).toHaveLength(3));
  expect(jobs.finished).toEqual([]);
});
