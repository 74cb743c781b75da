import { Test } from '@nestjs/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { SchedulingDashboardModule } from '../../lib/dashboard/index.js';
import { SchedulingModule } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { createProject } from '../cli/project.js';
import { button, sees, useBrowser } from '../dashboard/browser.js';
import { boot } from '../support/app.js';
import { nothing, on } from '../support/fleet.js';
import { startRedis } from '../support/redis-server.js';

const open = useBrowser();
const PATIENTLY = { timeout: 60_000 };

async function ownRedis() {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  return redis;
}

/** A worker in a process of its own. Its task `report` is not due for years. */
async function startWorker(redis, options, env = {}) {
  const worker = createProject({ tasks: ['report'], storeUrl: redis.url, options }, env);
  const { output } = worker.cli('work');
  await expect.poll(() => output.stdout, PATIENTLY).toContain('redis');
  return worker;
}

describe("a worker's task on Redis", () => {
  const options = { namespace: 'shop' };

  it('is listed, paused and run by the CLI of an app that lacks it', async () => {
    const redis = await ownRedis();
    const worker = await startWorker(redis, options);
    const { cli } = createProject({ storeUrl: redis.url, options });

    const [paused, tested] = await Promise.all([cli('pause', 'report'), cli('test', 'report')]);
    expect(paused).toMatchObject({ code: 0 });
    expect(tested).toMatchObject({ code: 0, stdout: expect.stringContaining('succeeded') });
    expect(worker.journal()).toEqual(['report']);
    expect(JSON.parse((await cli('list', '--json')).stdout)).toMatchObject([
      { name: 'report', timezone: 'Europe/Berlin', paused: true, lastRun: { trigger: 'manual' } },
    ]);
  }, 180_000);

  it("is left alone by a shell that lacks production's NODE_ENV, which is told so", async () => {
    const redis = await ownRedis();
    const worker = await startWorker(redis, {}, { NODE_ENV: 'production' });
    const { cli } = createProject({ tasks: ['report'], storeUrl: redis.url }, { NODE_ENV: '' });

    expect(await cli('test', 'report')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Set NODE_ENV=production'),
    });
    expect(worker.journal()).toEqual([]);
  }, 180_000);

  it('is listed, paused and run from the dashboard of an API process', async () => {
    const redis = await ownRedis();
    const worker = await startWorker(redis, options);
    const module = await Test.createTestingModule({
      imports: [
        SchedulingModule.forRoot({ ...options, store: redisStore(redis.url), enabled: false }),
        SchedulingDashboardModule.forRoot({ guard: () => true }),
      ],
    }).compile();
    const api = module.createNestApplication({ logger: false, forceCloseConnections: true });
    onTestFinished(() => api.close());
    await api.listen(0, '127.0.0.1');

    const page = await open(`${await api.getUrl()}/scheduling`);
    await page.getByRole('link', { name: 'report' }).click();
    await page.getByRole('heading', { name: 'report' }).waitFor();
    await button(page, 'Pause: report').click();
    await button(page, 'Resume: report').waitFor();
    await button(page, 'Run now: report').click();
    await sees(page.getByRole('table'), 'Succeeded');

    expect(worker.journal()).toEqual(['report']);
  }, 180_000);
});

describe('when Redis', () => {
  it('restarts empty, a paused task stays paused and the loss is reported', async () => {
    const redis = await ownRedis();
    const tasks = (schedule) => {
      schedule.call('paused', nothing).everySecond();
      schedule.call('active', nothing).everySecond();
    };
    const { registry, heard, next, errors } = await boot(tasks, { store: redisStore(redis.url) });
    const ticks = () => next('TaskSucceeded', ({ name }) => name === 'active');
    await registry.pause('paused');
    await ticks();
    const started = heard('TaskStarted');
    await redis.restart();
    await expect
      .poll(() => errors.map(({ error }) => error.code), PATIENTLY)
      .toContain('STORE_DATA_LOST');
    await ticks();
    await ticks();

    expect(started.filter(({ name }) => name === 'paused')).toEqual([]);
    const newcomer = await boot([], { store: redisStore(redis.url) });
    await expect
      .poll(() => newcomer.registry.get('paused'), PATIENTLY)
      .toMatchObject({ paused: true });
  }, 120_000);

  it('is suspended during a run by hand, nothing is left behind', async () => {
    const redis = await ownRedis();
    const { registry, heard } = await boot(on('0 0 29 2 *'), { store: redisStore(redis.url) });
    const started = heard('TaskStarted');
    await registry.list();
    redis.signal('SIGSTOP');
    const result = await registry.run('task').finally(() => redis.signal('SIGCONT'));

    expect(result).toMatchObject({ status: 'skipped', reason: 'store-unavailable' });
    // The claim lands when Redis wakes. Its lease would last for 30 seconds.
    await expect.poll(() => registry.history('task'), { timeout: 20_000 }).toEqual([]);
    expect(started).toEqual([]);
    expect(await registry.run('task')).toEqual({ status: 'succeeded' });
    expect(await registry.history('task')).toMatchObject([{ status: 'succeeded' }]);
  }, 120_000);
});
