import { afterAll, beforeAll, expect, it } from 'vitest';
import { StoredSchedules } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';
import { createProject } from './project.js';

const PATIENCE = { timeout: 90_000, interval: 100 };

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

/** The options of an app in this process, and the command line of one that shares its store. */
function sharing(namespace, tasks = []) {
  const { cli } = createProject({ storeUrl: redis.url, options: { namespace }, tasks });
  return { cli, options: { namespace, store: redisStore(redis.url) } };
}

it('lists tasks by their next run, in another zone, and says that nothing schedules them', async () => {
  const { cli } = sharing('list', ['report', 'minutely']);

  const [listed, refused] = await Promise.all([
    cli('list', '--next', '--timezone', 'asia/tokyo'),
    cli('list', '--timezone', 'Asia/Tokio'),
  ]);

  expect(listed.stdout).toMatch(
    /Next run \(Asia\/Tokyo\)[^]*minutely .*no replica schedules it[^]*report[^]*-02-29 10:30:00/,
  );
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('Asia/Tokyo') });
}, 180_000);

it("shows a worker's failures in full, its runs and its backfills, and frees one run", async () => {
  const { cli, options } = sharing('worker');
  let start;
  const started = new Promise((resolve) => (start = resolve));
  const { registry } = await boot(
    (schedule) => {
      const error = new TypeError('fetch failed', { cause: new Error('no route to host') });
      schedule.call('sync', () => Promise.reject(error)).cron('0 0 29 2 *');
      schedule
        .call('export', ({ runId, signal }) => {
          start(runId);
          return new Promise((resolve) => signal.addEventListener('abort', resolve));
        })
        .cron('0 0 29 2 *');
    },
    { ...options, lease: '2m' },
  );
  await registry.backfill('sync', { from: new Date('2024-01-01'), to: new Date('2024-12-31') });
  await expect
    .poll(async () => (await registry.get('sync')).lastRun?.status, PATIENCE)
    .toBe('failed');
  const running = registry.run('export');
  const runId = await started;

  const [history, replicas, backfills] = await Promise.all([
    cli('history', 'sync', '--failed'),
    cli('replicas'),
    cli('backfills'),
  ]);
  const freed = await cli('clear-cache', 'export', `--run=${runId}`);

  expect(history.stdout).toMatch(
    /^Newest first, in UTC:\n2024-02-29 00:00:00 {2}failed .* backfill, .*\n {4}TypeError: fetch failed\n +at [^]*Caused by Error: no route to host/,
  );
  expect(replicas.stdout).toMatch(new RegExp(`scheduling .* export, for [^]*pid ${process.pid}`));
  expect(backfills.stdout).toMatch(
    /sync .* 2024-02-29 00:00:00 .* finished .* 1 of 1 done, 1 failed/,
  );
  expect(freed.stdout).toContain(`Run ${runId} of "export" has lost its lock.`);
  await running;
}, 180_000);

it("shows a stored schedule's history, and warns that nothing is scheduling", async () => {
  const { cli, options } = sharing('stored');
  const schedules = (await boot([], { ...options, enabled: false })).app.get(StoredSchedules);
  await schedules.set('digest', 'acme', { cron: '0 0 29 2 *' });
  await schedules.set('digest', 'acme', { cron: '0 9 29 2 *' });

  const [history, replicas] = await Promise.all([
    cli('history', 'digest', 'acme'),
    cli('replicas', '--json'),
  ]);

  expect(history.stdout).toMatch(/rescheduled {2}from 0 0 29 2 \* \(UTC\) to 0 9 29 2 \*/);
  expect(JSON.parse(replicas.stdout)).toMatchObject([{ role: 'observer' }]);
  expect(replicas.stderr).toContain('Nothing is scheduling.');
}, 180_000);
