import { afterAll, beforeAll, expect, it } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { APP, BIN, createProject } from './project.js';

const PATIENCE = { timeout: 90_000, interval: 100 };

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

it("backfills a worker's task from a process that does not declare it", async () => {
  const options = { namespace: 'remote' };
  const { cli, start, journal } = createProject({ storeUrl: redis.url, options });
  const worker = start(BIN, ['work', '--module', APP], { tasks: ['nightly'] });
  await expect.poll(async () => (await cli('list')).stdout, PATIENCE).toContain('nightly bill');

  const range = ['--from', '12 March 2024', '--to', '2024-03-14'];
  const { code, stdout } = await cli('backfill', 'nightly bill', ...range);

  expect(journal()).toEqual([12, 13, 14].map((day) => `2024-03-${day}T01:00:00.000Z`));
  expect(stdout).toContain(
    '3 occurrences, from 2024-03-12 02:00:00 to 2024-03-14 02:00:00 (Europe/Berlin)',
  );
  expect(stdout).toMatch(/Finished: 3 of 3 done, 1 failed\.\n$/);
  expect(stdout).not.toContain('\r');
  expect(code).toBe(1);
  worker.child.kill();
}, 180_000);

it('leaves the backfill in place on Ctrl-C, and says how to cancel it', async () => {
  const options = { namespace: 'no-worker' };
  const { cli, journal } = createProject({ tasks: ['nightly'], storeUrl: redis.url, options });
  const watching = cli('backfill', 'nightly bill', '--from', '2024-03', '--to', '2024-03');
  await expect
    .poll(() => watching.output.stdout, PATIENCE)
    .toContain('0 of 31 done (waiting: no live replica runs the task)');

  watching.child.kill('SIGINT');

  expect((await watching).stdout).toContain("backfill 'nightly bill' --cancel");
  expect((await cli('list')).stdout).toContain('backfill: 0 of 31 done');
  expect(await cli('backfill', 'nightly bill', '--cancel')).toMatchObject({ code: 0 });
  expect(await cli('backfill', 'nightly bill')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Cancelled: 0 of 31 done.'),
  });
  expect(journal()).toEqual([]);
}, 180_000);
