import { once } from 'node:events';
import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { createCluster } from '../support/app.js';
import {
  bootError,
  bootTask,
  everythingSaidBy,
  fail,
  nothing,
  runTask,
  startHttp,
} from './helpers.js';

const METHODS = ['pingBefore', 'thenPing', 'pingOnSuccess', 'pingOnFailure'];

describe('pings', () => {
  it.each([
    ['success', nothing, '/pingOnSuccess'],
    ['failure', fail, '/pingOnFailure'],
  ])('surround a %s', async (_, work, last) => {
    const { url, paths, requests } = await startHttp();
    const handler = () => fetch(`${url}/task`).then(work);

    await runTask((schedule) =>
      METHODS.reduce((task, ping) => task[ping](`${url}/${ping}`), schedule.call('task', handler)),
    );

    expect(paths()).toEqual(['/pingBefore', '/task', '/thenPing', last]);
    expect(requests.map(({ method }) => method)).toEqual(Array(4).fill('GET'));
  });

  it.each(METHODS)('%sIf follows a boolean, or a function at each run', async (method) => {
    const { url, paths } = await startHttp();
    const answers = [false, true];
    const { run } = await bootTask((schedule) => {
      const task = schedule.call('task', method === 'pingOnFailure' ? fail : nothing);
      task[`${method}If`](false, undefined);
      task[`${method}If`](false, `${url}/never`);
      task[`${method}If`](true, new URL(`${url}/always`));
      return task[`${method}If`](async () => answers.shift(), ` ${url}/asked `);
    });

    await run();
    await run();

    expect(paths()).toEqual(['/always', '/always', '/asked']);
  });

  it('send the credentials of a URL as basic authentication', async () => {
    const { host, requests } = await startHttp();

    await runTask((s) => s.call('task', nothing).thenPing(`http://ops:p%40ss@${host}/up?key=1`));

    expect(requests).toMatchObject([
      { url: '/up?key=1', headers: { authorization: `Basic ${btoa('ops:p@ss')}` } },
    ]);
  });

  it('that fail are reported without their URL, and change nothing', async () => {
    const [up, down] = [await startHttp(), await startHttp()];
    down.stop();

    const { status, app } = await runTask((schedule) =>
      schedule
        .call('task', nothing)
        .pingBefore(`http://ops:hunter2@${down.host}/hunter2`)
        .pingBeforeIf(fail, up.url)
        .thenPing(`${up.url}/status/503?hunter2`),
    );

    expect(status).toBe('succeeded');
    expect(app.errors.map(({ source, error }) => `${source}: ${error.message}`)).toEqual([
      'hook: pingBefore() could not reach its URL (ECONNREFUSED).',
      'hook: boom',
      'hook: thenPing() was answered with status 503.',
    ]);
    expect(up.requests).toHaveLength(3);
    expect(await everythingSaidBy(app)).not.toMatch(/hunter2|127\.0\.0\.1/);
  });

  it.each([
    ['a 503', (response) => response.writeHead(503).end()],
    ['a 429', (response) => response.writeHead(429).end()],
    ['a broken connection', (response) => response.destroy()],
    ['"OK (rate limited)"', (response) => response.end('OK (rate limited)')],
  ])('are sent again after %s', async (_, firstAnswer) => {
    const { url, paths } = await startHttp(firstAnswer);

    const { app } = await runTask((s) => s.call('task', nothing).thenPing(`${url}/up`));

    expect(paths()).toEqual(['/up', '/up']);
    expect(app.errors).toEqual([]);
  });

  it.each([
    ['a 404', (response) => response.writeHead(404).end(), /status 404/],
    ['"OK (not found)"', (response) => response.end('OK (not found)\n'), /no check with that URL/],
  ])('are reported at once after %s', async (_, answer, says) => {
    const { url, paths } = await startHttp(answer);

    const { app } = await runTask((s) => s.call('task', nothing).thenPing(`${url}/up`));

    expect(paths()).toEqual(['/up']);
    expect(app.errors.map(({ error }) => error.message)).toEqual([expect.stringMatching(says)]);
  });

  it('do not wait for the end of a long answer', async () => {
    const { url } = await startHttp((response) => response.write('<html>'.repeat(100)));

    const { app } = await runTask((s) => s.call('task', nothing).thenPing(url), {
      cluster: createCluster(),
    });

    expect(app.errors).toEqual([]);
  });

  it('give up after ten seconds', async () => {
    const cluster = createCluster();
    const { url, server } = await startHttp();
    const { run, errors } = await bootTask(
      (schedule) => schedule.call('task', nothing).pingBefore(`${url}/hang`),
      { cluster },
    );
    const result = run();
    await once(server, 'request');

    await cluster.clock.advance('10s');

    expect((await result).status).toBe('succeeded');
    expect(errors[0].error.message).toBe('pingBefore() got no answer within 10s.');
  });

  it('are still sent when a timeout has aborted the run', async () => {
    const { url, paths } = await startHttp();
    const untilAborted = ({ signal }) => once(signal, 'abort');

    await runTask((s) => s.call('task', untilAborted).timeout('10ms').pingOnFailure(`${url}/late`));

    expect(paths()).toEqual(['/late']);
  });

  it.each([
    ['thenPing', ['example.com/hunter2'], /does not start with http/],
    ['thenPing', ['ftp://example.com/hunter2'], /does not start with http/],
    ['thenPing', ['https://ops:hunter2@exa mple.com'], /malformed/],
    ['thenPing', [undefined], /environment variable/],
    ['thenPingIf', ['https://example.com/hunter2', true], /boolean or a function first/],
  ])('%s(%j) fails the boot without showing the URL', async (method, given, says) => {
    const error = await bootError((schedule) => schedule.call('task', nothing)[method](...given));

    expect(error.message).toContain(`Task "task": ${method}()`);
    expect(error.message).toMatch(says);
    expect(inspect(error)).not.toContain('hunter2');
  });
});
