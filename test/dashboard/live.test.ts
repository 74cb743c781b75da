import { UnauthorizedException } from '@nestjs/common';
import { expect, it, onTestFinished } from 'vitest';
import { redisStore } from '../../lib/stores/redis/index.js';
import { startRedis } from '../support/redis-server.js';
import { button, sees, useBrowser } from './browser.js';
import { oneTask, serve, throwing } from './serve.js';

const open = useBrowser();

/** The page with its own clock under the test's control, and a count of its polls. */
async function watch(url) {
  const page = await open('about:blank', {});
  await page.clock.install();
  await page.addInitScript(() => {
    const { fetch } = window;
    window.polls = 0;
    window.fetch = (...args) => (window.polls++, fetch(...args));
  });
  await page.goto(url);
  await sees(page, 'No runs yet');
  const pollsInNextMinute = async () => {
    const before = await page.evaluate('polls');
    await page.clock.runFor(60_000);
    return (await page.evaluate('polls')) - before;
  };
  return { page, pollsInNextMinute };
}

it('shows a new run by itself, and leaves the focus and half a search alone', async () => {
  const { url, registry } = await serve(oneTask);
  const page = await open(url);
  await page.getByRole('searchbox').pressSequentially('invo');
  await page.waitForURL(/search=invo$/);
  await button(page, 'Pause: invoices').focus();

  await registry.run('invoices');

  await sees(page.getByRole('table'), 'Succeeded');
  expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe('Pause: invoices');
  expect(await page.getByRole('searchbox').inputValue()).toBe('invo');
});

it('holds updates while text is selected', async () => {
  const { url, registry } = await serve(oneTask);
  const page = await open(url);
  await page.getByText('No runs yet').selectText();

  await registry.run('invoices');

  await button(page, 'Held').waitFor();
  expect(await page.evaluate(() => String(getSelection()).trim())).toBe('No runs yet');
  await page.evaluate(() => getSelection().removeAllRanges());
  await sees(page.getByRole('table'), 'Succeeded');
});

it('stops polling while it is frozen', async () => {
  const { page, pollsInNextMinute } = await watch((await serve(oneTask)).url);

  await button(page, 'Live').click();
  await button(page, 'Frozen').waitFor();
  expect(await pollsInNextMinute()).toBe(0);

  await button(page, 'Frozen').click();
  await expect.poll(pollsInNextMinute, { timeout: 20_000 }).toBeGreaterThan(0);
});

it('stops polling in a hidden tab, and catches up on return', async () => {
  const { url, registry } = await serve(oneTask);
  const { page, pollsInNextMinute } = await watch(url);
  // A headless browser never hides a tab of its own accord.
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, 'hidden', { value, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'));
    }, value);

  await setHidden(true);
  await registry.run('invoices');
  expect(await pollsInNextMinute()).toBe(0);

  await setHidden(false);
  await sees(page.getByRole('table'), 'Succeeded');
});

it('says when Redis is down, and recovers with it', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const { url, registry } = await serve(oneTask, {
    store: redisStore(redis.url),
    clock: undefined,
  });
  await registry.enterMaintenance();
  const page = await open(url);
  await sees(page, 'Maintenance mode is on.');

  await redis.kill();
  await sees(page, 'Its tasks do not start until it is back.');
  await sees(page.getByRole('table'), 'Unknown');

  await redis.restart();
  await sees(page, 'No runs yet');
});

it("shows the guard's reason and no data to whoever is shut out", async () => {
  let isSignedIn = true;
  const guard = () => {
    if (isSignedIn) return true;
    throw new UnauthorizedException('Your <session> has ended.');
  };
  const { url } = await serve(oneTask, { dashboard: { guard } });
  const page = await open(url);
  await sees(page, 'invoices');

  isSignedIn = false;
  await sees(page, 'Your <session> has ended.');
  expect(await page.locator('body').innerText()).not.toMatch(/invoices|shop/);
  isSignedIn = true;
  await sees(page, 'invoices');

  isSignedIn = false;
  await page.reload();
  await page.getByRole('heading', { name: 'Access was refused' }).waitFor();
  await sees(page, 'Your <session> has ended.');
});

it('takes a guard that throws a plain error for a refusal', async () => {
  let hasExpired = false;
  const guard = () => !hasExpired || throwing('jwt expired, with the key s3cret')();
  const { url, cluster } = await serve(oneTask, { dashboard: { guard } });
  const page = await open(`${url}#view=task&task=invoices`);
  await button(page, 'Live').click();

  hasExpired = true;
  await button(page, 'Run now: invoices').click();

  await page.getByRole('heading', { name: 'Access was refused' }).waitFor();
  expect(await page.locator('body').innerText()).not.toMatch(/invoices|s3cret|may have started/);
  expect(cluster.runs()).toEqual([]);
});

it('keeps the news of a lost connection in sight', async () => {
  const { url } = await serve((schedule) => {
    for (let index = 0; index < 25; index++) schedule.call(`t-${index}`, () => {}).daily();
  });
  const page = await open(url, {});
  await page.getByText('1–25 of 25').scrollIntoViewIfNeeded();

  await page.context().setOffline(true);

  const banner = page.getByText('The server does not answer. What you see is as of 11:59:30.');
  expect((await banner.boundingBox()).y).toBeGreaterThan(0);
  expect(await page.evaluate(() => scrollY)).toBeGreaterThan(500);
});
