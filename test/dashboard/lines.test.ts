import { expect, it } from 'vitest';
import { SchedulingModule, ShouldBeUnique } from '../../lib/index.js';
import { useRedis } from '../jobs/support/backends.js';
import { byId, parked, queueWith } from '../jobs/support/queue-app.js';
import { deliveries, failWith, registering, RETRIES, webhooks } from '../steering/webhooks.js';
import { button, expectAccessible, sees, useBrowser } from './browser.js';
import { noTasks, serve } from './serve.js';

const open = useBrowser();
const redis = useRedis();
const MARKUP = '<img src=x onerror="document.title=1">';
const ENDPOINT = `https://bücher.example/hooks/${'0123456789'.repeat(5)}?${MARKUP}`;
const PHONE = { viewport: { width: 375, height: 667 }, hasTouch: true };

/** An API server beside a queue whose last worker has left one endpoint stuck. */
async function serveStuck({ knowsPolicies }) {
  const jobs = webhooks(redis, { handle: failWith(`HTTP 503 ${MARKUP}`) });
  const worker = await jobs.worker();
  const added = await worker.queue.addBulk([
    ...deliveries('acme', ENDPOINT, 12, RETRIES),
    ...deliveries('zeta', 'short', 2, RETRIES),
  ]);
  await parked(worker.queue, 14);
  await worker.app.close();
  const features = knowsPolicies ? [SchedulingModule.forFeature([jobs.Handler])] : [];
  const imports = [...registering(redis, jobs), ...features];
  const api = await serve(noTasks, { store: jobs.store, clock: undefined, imports });
  return { ...api, added, queue: jobs.name };
}

it('finds a line, says why it waits, and skips only the job that it showed', async () => {
  const { url, act, view, added, queue } = await serveStuck({ knowsPolicies: false });
  const page = await open(`${url}#view=limits`);
  await sees(page, "The first job's next attempt");
  expect(await page.getByRole('table').getByRole('link').allInnerTexts()).toEqual([
    ENDPOINT,
    'short',
  ]);
  await expectAccessible(page);

  await page.getByRole('searchbox').fill(` ${ENDPOINT} `);
  await page.getByRole('link', { name: 'short' }).waitFor({ state: 'detached' });
  await page.getByRole('link', { name: ENDPOINT }).click();
  await sees(page, /It waits for the first job's next attempt, until .* \(in /);
  await sees(page, 'attempt 2 of 5 is next');
  expect(await page.locator('pre').innerText()).toBe(`HTTP 503 ${MARKUP}`);
  expect(await button(page, 'Purge').count()).toBe(0);
  await expectAccessible(page);

  await button(page, 'Skip first job').click();
  await sees(page, `Skip job ${added[0].id}?`);
  const byAnother = { queue, id: ENDPOINT, job: added[0].id };
  expect(await act('skip-job', byAnother)).toMatchObject({ ok: true });
  await sees(page, 'It waits for a free worker.');
  await button(page, 'Fail the job').click();
  await sees(page, 'is no longer first. Nothing changed.');
  expect((await view('line', { queue, id: ENDPOINT })).rows).toMatchObject([{ waiting: 11 }]);
});

it('pauses and purges a customer from a phone, and asks before the purge', async () => {
  const { url, view, queue } = await serveStuck({ knowsPolicies: true });
  const page = await open(`${url}#view=line&queue=${queue}&id=acme`, PHONE);
  const waiting = async () => (await view('limits')).queues[0].rows.map((row) => row.waiting);

  await sees(page, 'Its jobs also wait in these lines');
  await expectAccessible(page);
  await button(page, 'Pause').tap();
  await sees(page, 'It waits for someone to resume it.');
  await button(page, 'Purge').tap();
  await sees(page, 'Purge “acme”?');
  expect(await waiting()).toEqual([12, 2, 0]);
  await button(page, 'Remove the jobs').tap();

  await sees(page, 'Removed 12 jobs of "acme".');
  expect(await waiting()).toEqual([2, 0]);
  await button(page, 'Resume').tap();
  await sees(page, 'No job with this id is in a line.');
});

it('acts once on a request that is sent twice, and refuses what names no job or queue', async () => {
  const { act, view, queue } = await serveStuck({ knowsPolicies: true });
  const purge = () => act('purge-line', { queue, id: 'zeta', key: 'one' });

  const answers = await Promise.all([purge(), purge()]);

  expect(answers.map(({ message }) => message)).toEqual(Array(2).fill('Removed 2 jobs of "zeta".'));
  expect(await act('skip-job', { queue, id: ENDPOINT })).toMatchObject({ status: 400 });
  expect(await view('line', { queue: 'none', id: 'acme' })).toMatchObject({ status: 404 });
});

it("lists the workers' policies on an API server that knows none", async () => {
  const jobs = queueWith(redis, [ShouldBeUnique({ id: byId })], { namespace: 'shop' });
  await jobs.worker();
  const { view } = await serve(noTasks, { store: jobs.store, clock: undefined });

  expect((await view('policies')).policies).toMatchObject([{ queue: jobs.name, mode: 'unique' }]);
});
