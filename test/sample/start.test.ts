import { get } from 'node:http';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { start } from '../package/commands.js';
import { eventually } from '../support/eventually.js';
import { freePort } from '../support/free-port.js';
import { startRedis } from '../support/redis-server.js';

const setups = [
  {
    name: 'with no server',
    store: 'memory',
    startServer: async () => undefined,
    stopBy: 'Ctrl-C',
    // A terminal signals the whole process group.
    stop: (npm) => process.kill(-npm.pid, 'SIGINT'),
  },
  {
    name: 'on REDIS_URL',
    store: 'redis',
    startServer: startRedis,
    stopBy: 'SIGTERM to npm',
    stop: (npm) => npm.kill('SIGTERM'),
  },
];

describe.each(setups)('npm start $name', ({ store, startServer, stopBy, stop }) => {
  let redis, shop, url;
  let hasEnded = false;

  const logs = (text) => eventually(() => expect(shop.output()).toMatch(text));
  const post = (path, headers = {}) => fetch(url + path, { method: 'POST', headers });

  beforeAll(async () => {
    redis = await startServer();
    const port = await freePort();
    const env = { PORT: port, REDIS_URL: redis?.url, NODE_ENV: 'production' };
    shop = start(['npm', 'start'], { env, detached: true });
    void shop.ended.then(() => (hasEnded = true));
    url = `http://127.0.0.1:${port}`;
    await logs(`Dashboard: ${url}/scheduling`);
  });

  afterAll(async () => {
    if (!hasEnded) process.kill(-shop.child.pid, 'SIGKILL');
    await redis?.stop();
  });

  it('logs its store, a task run, an overlap skipped and a burst collapsed', async () => {
    await logs(new RegExp(`4 tasks and 2 handlers of stored schedules on the ${store} store`, 'i'));
    await logs('Task run: invoice-export');
    await logs('Overlap skipped: stock-sync');
    await logs('Burst collapsed');
    await logs('Reindexed teapot');
  });

  it('lists the tasks with their last run', async () => {
    await logs('Task run: stock-sync');
    const tasks = await (await fetch(`${url}/tasks`)).json();

    expect(Object.fromEntries(tasks.map(({ name, lastRun }) => [name, lastRun]))).toMatchObject({
      'invoice-export': { status: 'succeeded' },
      'stock-sync': { status: 'succeeded' },
    });
  });

  it('runs a task by name, and drops a second request for the report', async () => {
    const response = await post('/tasks/nightly-report/run');
    const again = await post('/reports/sales');

    expect([response.status, await response.json()]).toEqual([200, { status: 'succeeded' }]);
    expect(await again.json()).toEqual({ outcome: 'duplicate' });
    await logs('Sales report: 43200 orders');
  });

  it('lets a tenant set, edit and delete its digest and its reminder', async () => {
    const tenant = `${url}/tenants/acme`;
    const put = (what, fields) =>
      fetch(`${tenant}/${what}`, { method: 'PUT', body: new URLSearchParams(fields) });

    await put('digest', { cron: '* * * * * *' });
    await put('trial-reminder', { at: 'now', plan: 'pro' });
    await logs(/Digest of \S+ sent to acme/);
    await logs('Reminded acme that the trial of the pro plan is ending');
    const edited = await put('digest', { cron: '0 9 * * 1-5', timezone: 'Asia/Tokyo' });
    const refused = await put('digest', { cron: '0 9 * * *', timezone: 'Asia/Tokio' });

    expect((await edited.json()).nextRuns[0]).toMatch(/T00:00:00/);
    expect(await refused.json()).toMatchObject({
      statusCode: 400,
      message: expect.stringContaining('Asia/Tokio'),
    });
    expect(await (await fetch(tenant)).json()).toMatchObject({ digest: { cron: '0 9 * * 1-5' } });
    await fetch(tenant, { method: 'DELETE' });
    expect(await (await fetch(tenant)).json()).toEqual({ digest: null, trialReminder: null });
  });

  if (store === 'memory') {
    it('sends a receipt for an order that is committed, and none for one that is not', async () => {
      const order = (card) =>
        fetch(`${url}/orders`, { method: 'POST', body: new URLSearchParams({ card }) });

      expect((await order('declined')).status).toBe(402);
      expect(await (await order('good')).json()).toEqual({ orderId: 2 });
      await logs('Receipt sent for order 2');
      expect(shop.output()).not.toContain('Receipt sent for order 1');
    });
  }

  it("shows why a customer's webhooks are stuck, and lets the next one go after a skip", async () => {
    for (const type of ['order.lost', 'order.paid']) {
      await fetch(`${url}/webhooks/acme/events`, {
        method: 'POST',
        body: new URLSearchParams({ type }),
      });
    }
    const stuck = { waitsFor: 'retry', first: { failedReason: expect.stringContaining('503') } };
    await eventually(async () =>
      expect(await (await fetch(`${url}/webhooks/acme`)).json()).toMatchObject([stuck]),
    );

    expect(await (await post('/webhooks/acme/skip')).json()).toEqual({ result: true });

    await logs('Delivered order.paid to https://acme.example/warehouse');
  });

  it('answers 404 for an unknown task, naming the nearest one', async () => {
    const response = await post('/tasks/stock-sinc/run');

    expect(response.status).toBe(404);
    expect((await response.json()).message).toMatch(/stock-sinc.*stock-sync/);
  });

  it("serves the dashboard to this machine, and nothing to another site's page", async () => {
    const page = await fetch(`${url}/scheduling`);
    const crossSite = await post('/tasks/stock-sync/run', { origin: 'https://example.com' });
    const otherName = await new Promise((resolve) => {
      get(`${url}/scheduling`, { headers: { host: 'example.com' } }, resolve);
    });

    expect([page.status, crossSite.status, otherName.resume().statusCode]).toEqual([200, 403, 403]);
    expect(page.headers.get('content-type')).toContain('text/html');
  });

  it(`exits cleanly on ${stopBy}`, async () => {
    const before = shop.output().length;
    stop(shop.child);
    const { code, output } = await shop.ended;

    expect(output.slice(before)).not.toMatch(/ERROR|npm error/);
    expect(code).toBe(0);
  });
});
