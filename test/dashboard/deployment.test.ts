import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import helmet from 'helmet';
import { describe, expect, it, onTestFinished } from 'vitest';
import { button, sees, useBrowser } from './browser.js';
import { oneTask, serve } from './serve.js';

// To a name other than localhost, over plain HTTP, a browser sends no Sec-Fetch-Site header.
const open = useBrowser(['--host-resolver-rules=MAP *.test 127.0.0.1', '--no-proxy-server']);

async function listen(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Serves `target` as /ops/cron, under another Host and with a strict policy of its own. */
function proxyTo(target) {
  return listen((request, response) => {
    const url = request.url.replace('/ops/cron', target);
    if (url === request.url) return response.writeHead(404).end();
    const headers = { ...request.headers, host: new URL(target).host };
    const upstream = forward(url, { method: request.method, headers }, (answer) => {
      const policy = ['Content-Security-Policy', "default-src 'self'; img-src data:"];
      answer.pipe(response.writeHead(answer.statusCode, [...answer.rawHeaders, ...policy]));
    });
    request.pipe(upstream.on('error', () => response.destroy()));
  });
}

async function expectToWork(url) {
  const page = await open('about:blank');
  const origins = new Set();
  page.on('request', (request) => origins.add(new URL(request.url()).origin));
  await page.goto(url);
  await button(page, 'Run now: invoices').press('Enter');
  await button(page.getByRole('dialog'), 'Run now').press('Enter');
  await sees(page, 'invoices succeeded.');
  expect(await page.locator('.masthead').evaluate((it) => getComputedStyle(it).display)).toBe(
    'flex',
  );
  expect([...origins]).toEqual([new URL(url).origin]);
}

describe.each(['express', 'fastify'])('on %s', (platform) => {
  it('works under helmet and a prefix, behind a proxy, with or without a slash', async () => {
    const setUp = (app) => app.setGlobalPrefix('api').use(helmet());
    const { url } = await serve(oneTask, { platform, setUp, path: '/api/scheduling' });
    const proxied = `${await proxyTo(url)}/ops/cron`;

    for (const address of [url, `${url}/`, proxied, `${proxied}/`]) await expectToWork(address);
  });

  it('works over plain HTTP on a named host', async () => {
    const { url } = await serve(oneTask, { platform });
    await expectToWork(url.replace('127.0.0.1', 'app.test'));
  });

  it.each(['127.0.0.1', 'app.test'])(
    'gives a page of another origin nothing on %s, even with CORS wide open',
    async (host) => {
      const setUp = (app) => app.enableCors({ origin: true, credentials: true });
      const { url, cluster } = await serve(oneTask, { platform, setUp });
      const other = await listen((_request, response) => response.end('Another site'));
      const page = await open(other.replace('127.0.0.1', host));

      const statuses = await page.evaluate(
        async (url) => {
          const run = `${url}?action=run&task=invoices`;
          const headers = { 'x-forwarded-host': location.host };
          await fetch(run, { method: 'POST', mode: 'no-cors' }).catch(() => {});
          const action = await fetch(run, { method: 'POST', credentials: 'include', headers });
          const data = await fetch(`${url}?view=tasks`, { credentials: 'include' });
          return [action.status, data.status];
        },
        url.replace('127.0.0.1', host),
      );

      expect(statuses).toEqual([403, 403]);
      expect(cluster.runs()).toEqual([]);
    },
  );
});
