import { expect, it } from 'vitest';
import { ShouldBeUnique } from '../../lib/index.js';
import { boot } from '../support/app.js';
import { button, expectAccessible, sees, useBrowser } from './browser.js';
import { serve, throwing, untilAborted } from './serve.js';

const open = useBrowser();

class Search {
  @ShouldBeUnique({ uniqueFor: '1h' })
  async rebuild() {}
}

/** An app eleven minutes on, with a task in each state. */
async function serveShop() {
  const shop = await serve(
    (schedule) => {
      schedule.call('rates', throwing('the bank is away')).everyFiveMinutes();
      schedule
        .call('invoices', ({ write }) => write('3 sent\n'))
        .hourly()
        .storeOutput();
      schedule.call('reindex', untilAborted).everyFiveMinutes();
      schedule.call(`report-${'x'.repeat(120)}`, () => {}).yearly();
    },
    { providers: [Search], lease: '1h' },
  );
  for (let minute = 0; minute < 11; minute++) {
    await shop.cluster.advance('1m', { awaitRuns: false });
  }
  return shop;
}

const row = (page, name) => page.getByRole('row').filter({ has: page.getByRole('link', { name }) });
const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel);

it('shows the schedule, next run, holder and recent runs of each task', async () => {
  const page = await open((await serveShop()).url);

  expect(await row(page, 'invoices').innerText()).toMatch(/Every hour.*Succeeded.*in 49m 30s/s);
  expect(await row(page, 'reindex').innerText()).toMatch(`pid ${process.pid}`);
  expect(await row(page, 'rates').innerText()).toMatch(/Failed\s+Overdue/);
  expect(await row(page, 'reindex').getByRole('img').getAttribute('aria-label')).toBe(
    '1 running, 2 skipped',
  );

  await page.getByRole('link', { name: 'Failing 2' }).click();
  await sees(page, '1–2 of 2');
  expect(await page.getByRole('rowheader').allInnerTexts()).toEqual(['rates', 'reindex']);
  expect(await page.getByText('Failing since 12:00:00').count()).toBe(2);
});

it("shows a task's durations, errors, output and skips, and the policies", async () => {
  const { url } = await serveShop();
  const page = await open(url);

  await page.getByRole('link', { name: 'rates' }).click();
  await sees(page, 'This task is overdue.');
  expect(await page.locator('.error', { hasText: 'the bank is away' }).count()).toBe(3);
  expect(await page.locator('.bar.failed').count()).toBe(3);

  await page.goto(`${url}#view=task&task=invoices`);
  await page.getByText('Output').click();
  expect(await page.locator('details[open] pre').innerText()).toBe('3 sent\n');

  await page.goto(`${url}#view=task&task=reindex`);
  await sees(
    page,
    /2 occurrences from 2027-03-01 12:05:00 on: an earlier run held the lock \(.* for 10m\)/,
  );

  await page.getByRole('link', { name: 'Queue policies' }).click();
  await sees(page, /Search.rebuild\s*Every call\s*Unique\s*for up to 1h\s*0 dropped/);

  await page.goto(`${url}#view=task&task=rate`);
  await sees(page, 'Did you mean "rates"?');
  expect(await page.getByRole('heading').count()).toBe(0);
});

it("lines the timeline's runs up with its hours, in the browser's zone", async () => {
  const { url } = await serve((schedule) => schedule.call('noon', () => {}).dailyAt('6:30'));
  const page = await open(`${url}#view=timeline`, { timezoneId: 'Asia/Kolkata' });
  const middle = async (locator) => {
    const { x, width } = await locator.boundingBox();
    return x + width / 2;
  };

  const tick = await middle(row(page, 'noon').locator('.tick'));
  expect(tick).toBeCloseTo(await middle(page.getByText('12:00', { exact: true })), 0);
});

it('searches, pages, pauses, resumes and runs by keyboard alone', async () => {
  const { url, registry, cluster } = await serve((schedule) => {
    for (let index = 0; index < 1000; index++) schedule.call(`t-${index}`, () => {}).daily();
  });
  const page = await open(url);
  const { keyboard } = page;

  await button(page, 'Next page').press('Enter');
  await sees(page, '26–50 of 1,000');
  await keyboard.press('/');
  await keyboard.type('T-987');
  await sees(page, '1–1 of 1');
  for (let tabs = 0; tabs < 10 && (await focused(page)) !== 'Pause: t-987'; tabs++) {
    await keyboard.press('Tab');
  }

  await keyboard.press('Enter');
  await button(page, 'Resume: t-987').waitFor();
  expect((await registry.get('t-987')).paused).toBe(true);
  await keyboard.press('Space');
  await button(page, 'Pause: t-987').waitFor();
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  await sees(page.getByRole('dialog'), 'Run t-987 now?');
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  await sees(page.getByRole('status'), 't-987 succeeded.');
  expect(cluster.runs()).toMatchObject([{ name: 't-987' }]);
});

it('asks before it releases a lock or pauses everything', async () => {
  const { url, registry } = await serveShop();
  const page = await open(url);
  const dialog = page.getByRole('dialog');

  for (const key of ['Enter', 'Escape']) {
    await button(page, 'Release lock: reindex').click();
    await sees(dialog, `(pid ${process.pid}) has held it for 10m 30s`);
    await page.keyboard.press(key);
    await dialog.waitFor({ state: 'detached' });
    expect(await focused(page)).toBe('Release lock: reindex');
  }
  expect((await registry.get('reindex')).running).toBe(true);

  await button(page, 'Release lock: reindex').click();
  await button(dialog, 'Release lock').click();
  await sees(page, 'Released the lock of reindex.');
  expect((await registry.get('reindex')).running).toBe(false);

  await button(page, 'Pause all').click();
  await button(dialog, 'Pause all').click();
  await sees(page, 'All tasks are paused.');
  await button(page, 'Resume all').click();
  await sees(page, 'Resumed all tasks.');
  expect((await registry.get('rates')).paused).toBe(false);
});

it('keeps names, errors and output as text', async () => {
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  const names = [markup, '..', 'a/b?c=d&view=tasks#e', `100% "o'clock" +1 日本`, '__proto__'];
  const { url } = await serve((schedule) => {
    const perform = ({ write }) => write(markup).then(throwing(markup));
    for (const name of names) {
      schedule.call(name, perform).description(markup).daily().storeOutput();
    }
  });
  const page = await open(url);

  for (const name of names) {
    await page.getByRole('link', { name, exact: true }).click();
    await page.getByRole('heading', { name, exact: true }).waitFor();
    await button(page, `Run now: ${name}`).click();
    await sees(page.getByRole('status'), `${name} failed: ${markup}`);
    await sees(page, 'Output');
    expect(await page.locator('pre').allTextContents()).toEqual([
      `Error: ${markup}`,
      expect.stringContaining(markup),
      markup,
    ]);
    expect(await page.locator('body img, body script').count()).toBe(0);
    await page.goBack();
  }
});

it('is accessible in light and dark, and fits a phone and its fingers', async () => {
  const { url, registry } = await serveShop();
  await registry.pause('invoices');
  const page = await open('about:blank');
  const screens = { tasks: 'tasks', timeline: 'timeline', policies: 'policies', task: 'history' };

  for (const [view, table] of Object.entries(screens)) {
    await page.goto(`${url}#view=${view}&task=rates`);
    await page.locator(`table.${table}`).waitFor();
    await expectAccessible(page);
  }
  const background = () => getComputedStyle(document.documentElement).backgroundColor;
  expect(await page.evaluate(background)).toBe('rgb(15, 18, 22)');

  await page.setViewportSize({ width: 340, height: 800 });
  await page.goto(`${url}#view=tasks`);
  await button(page, 'Release lock: reindex').waitFor();
  const heights = await page
    .locator('a, button, input')
    .evaluateAll((targets) => targets.map((target) => target.getBoundingClientRect().height));
  expect(Math.min(...heights)).toBeGreaterThanOrEqual(44);
});

it('unfolds the exact times of the timeline by keyboard', async () => {
  const { url } = await serve((schedule) => schedule.call('sync', () => {}).cron('7 3,15 * * *'));
  const page = await open(`${url}#view=timeline`);

  await sees(page, 'Peak of 1 on Mon 15:00');
  await row(page, 'sync').locator('summary').press('Enter');

  await sees(page, '15:07:00');
  expect(await page.getByRole('listitem').allInnerTexts()).toEqual([
    '15:07:00',
    expect.stringMatching(/^Tue,? 2 Mar, 03:07:00$/),
  ]);
});

it('keeps the search, the scroll position and its messages in step with the address', async () => {
  const { url } = await serve((schedule) => {
    for (let index = 0; index < 60; index++) schedule.call(`t-${index}`, () => {}).daily();
  });
  const page = await open(`${url}#view=tasks&filter=nonsense`);
  const search = page.getByRole('searchbox');

  await button(page, 'Next page').click();
  await sees(page, '26–50 of 60');
  await page.waitForFunction(() => scrollY === 0);

  await page.getByRole('link', { name: 'Failing 0' }).click();
  await search.fill('t-1');
  await sees(page, 'No task that matches the search is failing.');
  await page.goBack();
  await sees(page, '26–50 of 60');
  await expect.poll(() => search.inputValue(), { timeout: 30_000 }).toBe('');

  await button(page, 'Pause: t-25').click();
  await sees(page, 'Paused t-25.');
  await page.getByRole('link', { name: 't-25' }).click();
  await sees(page, /On its calendar\s*Tue,? 2 Mar/);
  expect(await page.getByRole('status').innerText()).toBe('');
});

it('tells of runs that were interrupted, resumed, given up, replaced or queued', async () => {
  const tasks = (schedule) => {
    schedule.call('bill', untilAborted).dailyAt('12:00').resumable({ max: 1 });
  };
  const api = await serve((schedule) => {
    schedule.call('sync', untilAborted).everyMinute().whenOverlapping('replace');
    schedule.call('export', untilAborted).everyMinute().whenOverlapping('queue');
  });
  const { cluster } = api;
  const advance = (duration) => cluster.advance(duration, { awaitRuns: false });
  const workForAMinute = async () => {
    const { app } = await boot(tasks, { cluster, namespace: 'shop', shutdownTimeout: '1s' });
    await advance('1m');
    return app;
  };
  await boot(tasks, { cluster, namespace: 'shop', enabled: false });

  await Promise.all([(await workForAMinute()).close(), advance('5s')]);
  const page = await open(api.url);
  await sees(row(page, 'bill'), 'Interrupted');
  // Only deaths count toward the most resumptions.
  cluster.crash(await workForAMinute());
  cluster.crash(await workForAMinute());
  await workForAMinute();
  await sees(row(page, 'bill'), 'Given up');
  await sees(row(page, 'export'), 'Queued');

  await page.getByRole('link', { name: 'bill' }).click();
  await sees(page, 'Resumed after a shutdown');
  await sees(page, 'the "max" of resumable()');
  await page.goBack();
  await page.getByRole('link', { name: 'sync' }).click();
  await sees(page, 'It was stopped: a newer occurrence took its place.');
});
