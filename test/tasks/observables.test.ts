import { Cron } from '@nestjs/schedule';
import { BehaviorSubject, defer, EMPTY, finalize, NEVER, of, tap, throwError, timer } from 'rxjs';
import { describe, expect, expectTypeOf, it, vi } from 'vitest';
import { type LockService, Scheduled } from '../../lib/index.js';
import { decorated, replica } from '../cron/support.js';
import { boot, createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { bootTask, fail, nothing, runTask, startHttp } from './helpers.js';

/** Work that needs a subscriber and takes a moment, as a request of `HttpService` does. */
const later = (work) => timer(2).pipe(tap(() => work()));
const failing = () => throwError(() => new Error('boom'));

describe('an Observable', () => {
  it.each([
    ['a method', (work) => later(work)],
    ['an async method', async (work) => later(work)],
  ])('that %s returns is awaited', async (_, start) => {
    const work = vi.fn();
    class Tasks {
      @Scheduled('0 0 1 1 *', { name: 'task' })
      sync() {
        return start(work);
      }
    }
    const { registry } = await boot([Tasks]);

    expect(await registry.run('task')).toEqual({ status: 'succeeded' });
    expect(work).toHaveBeenCalledOnce();
  });

  it('that a guarded @Cron returns is awaited before its callbacks', async () => {
    const steps = [];
    const step = (name) => () => later(() => steps.push(name));
    const Tasks = decorated([Cron('0 0 1 1 *', { name: 'task' })], step('method'));
    const { registry, timers } = await replica([Tasks], { guardCron: true });
    timers.getCronJob('task').addCallback(step('callback'));

    expect(await registry.run('task')).toEqual({ status: 'succeeded' });
    expect(steps).toEqual(['method', 'callback']);
  });

  it('succeeds with no value, and is retried and fails with an error', async () => {
    const handler = vi.fn(failing);

    const empty = await runTask((s) => s.call('task', () => EMPTY));
    const failed = await runTask((s) => s.call('task', handler).retry({ attempts: 2 }));

    expect(empty.status).toBe('succeeded');
    expect(failed).toMatchObject({ status: 'failed', error: { message: 'boom' } });
    expect(handler).toHaveBeenCalledTimes(2);
  });

  it('loses its subscriber when the run is aborted, which frees the lock', async () => {
    const unsubscribed = vi.fn();
    const endless = () => NEVER.pipe(finalize(unsubscribed));
    const { run, registry } = await bootTask((s) => s.call('task', endless).timeout('10ms'));

    expect((await run()).error.code).toBe('TASK_TIMEOUT');
    await eventually(async () => expect((await registry.get('task')).running).toBe(false));
    expect(unsubscribed).toHaveBeenCalledOnce();
  });

  it('of a hook or of wrapRun is awaited in its turn', async () => {
    const steps = [];
    const step = (name) => () => later(() => steps.push(name));

    const { status, app } = await runTask(
      (s) =>
        s.call('task', step('task')).before(step('before')).after(failing).onSuccess(step('after')),
      { wrapRun: (_context, run) => defer(run) },
    );

    expect(status).toBe('succeeded');
    expect(steps).toEqual(['before', 'task', 'after']);
    expect(app.errors).toMatchObject([{ source: 'hook', error: { message: 'boom' } }]);
  });

  it.each([
    ['when', 'true', () => of(true), undefined],
    ['when', 'false', () => of(false), 'filter'],
    ['when', 'a Subject of false', async () => new BehaviorSubject(false), 'filter'],
    ['when', 'an error', failing, 'filter-error'],
    ['skip', 'false', () => of(false), undefined],
    ['skip', 'nothing', () => EMPTY, 'filter-error'],
  ])('gives %s() its answer: %s', async (method, _, filter, reason) => {
    const cluster = createCluster();
    await boot((s) => s.call('task', nothing).everyMinute()[method](filter), { cluster });

    await cluster.advance('1m');

    expect(cluster.skips().map((skip) => skip.reason)).toEqual(reason ? [reason] : []);
    expect(cluster.runs()).toHaveLength(reason ? 0 : 1);
  });

  it('gives a conditional ping its answer', async () => {
    const { url, paths } = await startHttp();

    await runTask((s) =>
      s
        .call('task', nothing)
        .thenPingIf(() => of(false), `${url}/no`)
        .thenPingIf(() => of(true), `${url}/yes`),
    );

    expect(paths()).toEqual(['/yes']);
  });

  it('of a listener or of onError gets a subscriber', async () => {
    const [heard, reported] = [vi.fn(), vi.fn()];
    const { run, events } = await bootTask((s) => s.call('task', fail), {
      onError: () => later(reported),
    });
    events.on('TaskFailed', () => later(heard));

    await run();

    await eventually(() =>
      expect([heard, reported].map((it) => it.mock.calls.length)).toEqual([1, 1]),
    );
  });

  it('of LockService.run runs under the lock, and gives its last value', async () => {
    const locks: LockService = (await boot([])).locks;

    const rival = await locks.run('key', () => defer(() => locks.acquire('key')));
    const last = await locks.run('key', () => of(1, 2));

    expect(rival).toBeUndefined();
    expect(last).toBe(2);
    expectTypeOf(last).toEqualTypeOf<number>();
  });

  it('is not confused with a client that has a subscribe method', async () => {
    const client = { subscribe: vi.fn() };

    expect((await runTask((s) => s.call('task', () => client))).status).toBe('succeeded');
    expect(client.subscribe).not.toHaveBeenCalled();
  });
});
