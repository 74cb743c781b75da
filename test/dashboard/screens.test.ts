import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { Leader, OnSchedule, StoredSchedules } from '../../lib/index.js';
import { OUTBOX_TABLE } from '../../lib/nest/tokens.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { useRedis } from '../jobs/support/backends.js';
import { gate, queueWith } from '../jobs/support/queue-app.js';
import { boot } from '../support/app.js';
import { startPostgres } from '../support/postgres-server.js';
import { button, expectAccessible, sees, useBrowser } from './browser.js';
import { noTasks, serve, untilAborted } from './serve.js';

const open = useBrowser();
const redis = useRedis();
const MARKUP = '<img src=x onerror="document.title=1">';

/** An API server with no tasks and its timers off, and a way to boot workers beside it. */
async function serveApi() {
  const api = await serve(noTasks, { enabled: false });
  const { cluster } = api;
  const addWorker = (tasks) => boot(tasks, { cluster, namespace: 'shop' });
  const advance = (duration) => cluster.advance(duration, { awaitRuns: false });
  return { ...api, addWorker, advance };
}

it('shows who is alive, what each runs and where they differ, and when none schedules', async () => {
  const { url, addWorker, advance } = await serveApi();
  const page = await open(`${url}#view=replicas`);
  await sees(page, 'Nothing is scheduling.');

  for (const time of ['2:00', '3:00']) {
    await addWorker((schedule) => {
      schedule.call('bill', () => {}).dailyAt(time);
      schedule.call('reindex', untilAborted).dailyAt('12:00');
    });
  }
  await advance('1m');

  await page.getByRole('table').getByRole('link', { name: 'reindex' }).waitFor();
  expect(await page.getByRole('rowheader').count()).toBe(3);
  expect(await page.getByRole('table').getByText('Scheduling').count()).toBe(2);
  expect(await page.locator('.disagreements').innerText()).toMatch('bill');
  expect(await page.getByText('Nothing is scheduling.').count()).toBe(0);
  await expectAccessible(page);
});

it('starts a backfill from typed dates, shows its progress and cancels it', async () => {
  const { url, addWorker, advance } = await serveApi();
  const bill = (run) => (run.scheduledAt.getUTCDate() === 27 ? untilAborted(run) : undefined);
  await addWorker((schedule) => schedule.call('bill', bill).dailyAt('2:00'));
  const page = await open(`${url}#view=task&task=bill`);
  const dialog = page.getByRole('dialog');

  await page.getByText('Start a backfill').click();
  await page.getByLabel('From').fill('last spring');
  await page.getByLabel('From').press('Enter');
  await sees(page.getByRole('alert'), 'which is not a date');
  await page.getByLabel('From').fill(' 25 February 2027 ');
  await button(page, 'Review').click();
  await sees(dialog, 'Run 5 past occurrences of bill?');
  await button(dialog, 'Start backfill').click();
  await sees(page, 'Asked for a backfill of bill, with 5 occurrences.');
  await advance('10s');
  await sees(page, '2 of 5 done');
  await expectAccessible(page);

  await button(page, 'Cancel backfill: bill').click();
  await button(dialog, 'Stop backfilling').click();
  await sees(page, 'Cancelled the backfill of bill.');
});

it('shows the history in the zone of the backfill form, and the runs in order of time', async () => {
  const { url, cluster } = await serve((schedule) =>
    schedule
      .call('bill', () => {})
      .dailyAt('1:00')
      .timezone('Pacific/Auckland'),
  );
  await cluster.advance('1m');
  const page = await open(`${url}#view=task&task=bill`);
  const shown = await page.locator('.history time').innerText();
  expect(shown).toBe('2027-03-02 01:00:00');

  await page.getByText('Start a backfill').click();
  await page.getByLabel('From').fill('2027-02-28');
  await page.getByLabel('To', { exact: true }).fill(shown);
  await button(page, 'Review').click();
  await sees(
    page.getByRole('dialog'),
    `From 2027-02-28 01:00:00 to ${shown}, in Pacific/Auckland.`,
  );
  await button(page.getByRole('dialog'), 'Start backfill').click();
  await sees(page, 'Asked for a backfill');
  await cluster.advance('10s');

  await sees(page, 'Last 4 runs');
  const [first, last] = await page.locator('.chart .span span').allInnerTexts();
  expect([first, last]).toEqual(['01:00:00', expect.stringMatching(/^01:00:3\d$/)]);
});

it('marks causes that are left out, and fits long lines and names on a phone', async () => {
  const name = `${'tenant-'.repeat(25)}the-end`;
  const sync = async ({ write }) => {
    await write('x'.repeat(5000));
    throw new AggregateError(
      Array.from({ length: 8 }, (_, n) => new Error(`host ${n}`)),
      'all down',
    );
  };
  const { url, registry } = await serve((schedule) =>
    schedule.call(name, sync).daily().storeOutput(),
  );
  await registry.run(name);
  const page = await open(url);
  await page.setViewportSize({ width: 340, height: 800 });
  const overflow = (locator) => locator.evaluate((it) => it.scrollWidth - it.clientWidth);

  expect(await overflow(page.getByRole('link', { name }))).toBe(0);
  expect(await page.getByRole('searchbox').getAttribute('autocapitalize')).toBe('off');
  await page.getByRole('link', { name }).click();
  await sees(page, /host 4\s+… and 3 more causes/);
  await page.getByText('Output').click();
  expect(await overflow(page.locator('details[open] pre'))).toBe(0);
});

it('shows the causes, stack and checkpoint of runs, and releases one run of several', async () => {
  function callBank() {
    throw new TypeError('fetch failed', { cause: new Error('connect ECONNREFUSED') });
  }
  const { url, cluster, registry } = await serve((schedule) => {
    schedule.call('rates', callBank).dailyAt('12:00');
    schedule.call('export', untilAborted).everyMinute().allowOverlapping();
    schedule
      .call('bill', (run) => run.saveCheckpoint({ customer: 41 }).then(() => untilAborted(run)))
      .dailyAt('12:00')
      .resumable();
  });
  await cluster.advance('2m', { awaitRuns: false });

  const page = await open(`${url}#view=task&task=rates`);
  await sees(page, /TypeError: fetch failed\s+Caused by Error: connect ECONNREFUSED/);
  await page.getByText('Stack').click();
  expect(await page.locator('details[open] pre').innerText()).toMatch(/at .*callBank/);

  await page.goto(`${url}#view=task&task=bill`);
  await sees(page, 'Checkpoint {"customer":41}');

  const [newer, older] = await registry.history('export');
  await page.goto(`${url}#view=task&task=export`);
  await button(page, `Release lock: run ${newer.runId}`).click();
  await sees(page.getByRole('dialog'), 'Its other runs go on.');
  await button(page.getByRole('dialog'), 'Release lock').click();
  await sees(page, 'Released the lock of export.');
  expect((await registry.get('export')).holders).toMatchObject([{ runId: older.runId }]);
});

it('plots an abandoned run, and keeps a failure that many runs have followed', async () => {
  let [calls, finish] = [0, undefined];
  const flaky = () => {
    if (++calls === 1) throw new Error('the first one');
    if (calls === 56) return new Promise((resolve) => (finish = resolve));
  };
  const { url, cluster, registry, addWorker, advance } = await serveApi();
  await addWorker((schedule) => {
    schedule.call('flaky', flaky).everyMinute();
  });
  await cluster.advance('55m');
  await advance('1m');
  await registry.releaseLock('flaky');

  const page = await open(`${url}#view=task&task=flaky`);

  await sees(page, /0 failed · 1 abandoned/);
  expect(await page.locator('.bar.abandoned').count()).toBe(1);
  expect(await page.locator('tbody').last().innerText()).toMatch(/no longer kept.*the first one/s);
  await page.getByRole('link', { name: 'Show only failures' }).click();
  await page.getByRole('heading', { name: 'Failures' }).waitFor();
  expect(await page.locator('.history .status').allInnerTexts()).toEqual(['Abandoned', 'Failed']);
  finish();
});

it('finds, pauses and deletes a stored schedule, whose id and data stay text', async () => {
  class Digests {
    @OnSchedule('digest')
    send({ data }) {
      if (data?.note) throw new Error(data.note);
    }
  }
  const { url, app, addWorker, cluster } = await serveApi();
  const schedules = app.get(StoredSchedules);
  const [id, shown] = [`z&id=1#\u202e${MARKUP}`, `z&id=1#\\u202e${MARKUP}`];
  await addWorker([Digests]);
  const tenants = Array.from({ length: 40 }, (_, n) => ({ id: `t-${100 + n}`, cron: '0 9 * * *' }));
  await schedules.setMany('digest', [
    ...tenants,
    { id, cron: '0 12 * * *', data: { note: MARKUP } },
  ]);
  await cluster.advance('1m');
  const page = await open(`${url}#view=handlers`);
  const link = (name) => page.getByRole('link', { name, exact: true });

  await link('1 failing').waitFor();
  await expectAccessible(page);
  await link('digest').click();
  await button(page, 'Next page').click();
  await link('t-125').waitFor();
  await expectAccessible(page);
  await page.getByRole('searchbox').fill(' t-107 ');
  await link('t-107').waitFor();
  expect(await page.getByRole('rowheader').count()).toBe(1);

  await link('Failing 1').click();
  await link(shown).click();
  await sees(page.getByRole('table'), `Error: ${MARKUP}`);
  expect(JSON.parse(await page.locator('.data').innerText())).toEqual({ note: MARKUP });
  expect(await page.locator('body img').count()).toBe(0);
  await expectAccessible(page);

  await button(page, `Pause: ${shown}`).click();
  await button(page, `Resume: ${shown}`).waitFor();
  expect((await schedules.get('digest', id)).paused).toBe(true);
  await button(page, `Delete: ${shown}`).click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await sees(page, 'There is no schedule with this id.');
  expect(await schedules.count('digest')).toBe(40);
});

it('says since when a schedule is failing or late, frees a hung one, and warns of a timer', async () => {
  class Digests {
    @OnSchedule('digest')
    send(run) {
      if (run.id === 'hung') return untilAborted(run);
    }
  }
  const { url, app, addWorker, advance } = await serveApi();
  const schedules = app.get(StoredSchedules);
  const first = await addWorker([Digests]);
  await schedules.set('digest', 'missed', { cron: '0,10 12 * * *' });
  await schedules.set('digest', 'timer', { at: '2027-03-14 02:30', timezone: 'Australia/Sydney' });
  await advance('1m');
  await first.app.close();
  await advance('75m');
  const page = await open(`${url}#view=schedules&handler=digest`);
  const row = (name) => page.getByRole('row').filter({ has: page.getByRole('link', { name }) });

  await sees(row('missed'), 'since 12:10:00');
  expect(await row('missed').innerText()).toMatch(/Late\s+since 12:10:00/);
  expect(await row('timer').innerText()).toMatch(/2027-03-14 02:30:00\s+Australia\/Sydney/);

  await addWorker([Digests]);
  await schedules.set('digest', 'hung', { cron: '* * * * *' });
  await advance('2m');
  await page.getByRole('link', { name: 'Failing 2' }).waitFor();
  expect(await row('missed').innerText()).toMatch(/Failing\s+Overdue\s+since 12:10:00/);
  expect(await row('hung').innerText()).toMatch(/Running.*Failing since 13:16:00/s);
  await button(page, 'Release lock: hung').click();
  await button(page.getByRole('dialog'), 'Release lock').click();
  await sees(page, 'Released the lock of digest for "hung".');
  expect((await schedules.get('digest', 'hung')).running).toBe(false);

  await page.getByRole('link', { name: 'timer' }).click();
  await page.getByRole('heading', { name: 'timer' }).waitFor();
  await button(page, 'Run now: timer').click();
  await sees(page.getByRole('dialog'), 'the timer still fires at its own time');
});

it('shows a rule with its excepted dates, and who leads', async () => {
  class Digests {
    @OnSchedule('digest')
    send() {}

    @Leader('feed')
    follow() {}
  }
  const { url, app, addWorker, advance } = await serveApi();
  await addWorker([Digests]);
  await addWorker([Digests]);
  const rrule = 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU';
  const spec = { rrule, startAt: '2027-03-02 9:00', except: ['2027-03-02', '2027-12-21'] };
  await app.get(StoredSchedules).set('digest', 'acme', spec);
  await advance('10s');

  const page = await open(`${url}#view=schedule&handler=digest&id=acme`);
  await sees(page, 'Not on 2027-03-02, 2027-12-21');
  const facts = await page.locator('.facts').innerText();
  expect(facts).toMatch('Every 2 weeks on Tuesday, at 09:00');
  expect(facts).toMatch(rrule);
  expect(facts).toMatch(/Next run\s+in 14d/);

  await page.goto(`${url}#view=replicas`);
  await sees(page, 'Leads feed');
  expect(await page.getByText('Leads feed').count()).toBe(1);
});

it("counts a worker's active jobs, and says that it has nothing to schedule", async () => {
  const { opened } = gate();
  const jobs = queueWith(redis, [], {
    namespace: 'shop',
    handle: () => opened,
    store: redisStore(redis.server.url),
  });
  const { queue } = await jobs.worker();
  await queue.addBulk(Array.from({ length: 8 }, () => ({ name: 'mail', data: {} })));
  const { url } = await serve(noTasks, { store: redisStore(redis.server.url), clock: undefined });

  const page = await open(`${url}#view=replicas`);

  await sees(page.getByRole('row').filter({ hasText: 'Nothing to schedule' }), '5 queue jobs');
});

it('shows how many dispatches wait in the outbox, and for how long', async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const { app, url } = await serve(noTasks, { outbox: postgresStore(postgres.url) });
  const client = new pg.Client(postgres.url);
  await client.connect();
  await client.query('BEGIN');
  await app.get(OUTBOX_TABLE).insert(client, MARKUP, ['{}', '{}']);
  await client.query(
    `UPDATE scheduling_store_outbox SET created_at = now() - interval '3 hours'; COMMIT`,
  );
  await client.end();

  const page = await open(url);
  await page.getByRole('link', { name: 'Outbox' }).click();

  await sees(page, MARKUP);
  expect(await page.locator('tbody td').allTextContents()).toEqual([
    '2',
    expect.stringMatching(/^3 ?h/),
    '0',
  ]);
  await expectAccessible(page);
});
