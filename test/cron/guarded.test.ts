import { Injectable, Scope } from '@nestjs/common';
import { Cron, Interval, ScheduleModule, Timeout } from '@nestjs/schedule';
import { describe, expect, it, vi } from 'vitest';
import {
  DebounceFor,
  OnOneServer,
  Scheduled,
  ShouldBeUnique,
  type TaskContext,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';
import { decorated, replica, settleRealTimers } from './support.js';

const EVERY_MINUTE = '* * * * *';

describe('a guarded @Cron', () => {
  it.each([
    ['@OnOneServer below', () => [Cron(EVERY_MINUTE), OnOneServer()], {}],
    ['@OnOneServer above', () => [OnOneServer(), Cron(EVERY_MINUTE)], {}],
    ['@WithoutOverlapping below', () => [Cron(EVERY_MINUTE), WithoutOverlapping()], {}],
    ['@WithoutOverlapping above', () => [WithoutOverlapping(), Cron(EVERY_MINUTE)], {}],
    ['@ShouldBeUnique and more', () => [ShouldBeUnique(), Cron(EVERY_MINUTE), OnOneServer()], {}],
    ['guardCron', () => [Cron(EVERY_MINUTE)], { guardCron: true }],
  ])('runs once and never beside itself with %s', async (_way, decorators, options) => {
    const cluster = createCluster();
    const handler = vi.fn(() => cluster.clock.sleep('90s'));
    const Tasks = decorated(decorators(), handler);
    for (let count = 0; count < 2; count++) await replica([Tasks], { cluster, ...options });
    const { registry } = await replica([Tasks], { cluster, ...options });
    await cluster.advance('4m');

    expect(times(cluster.runs('Tasks.handle'))).toEqual(['12:00:00', '12:02:00']);
    expect(handler).toHaveBeenCalledTimes(2);
    expect(await registry.list()).toMatchObject([{ kind: 'cron', expression: EVERY_MINUTE }]);
  });

  it('is not fired by its own timer, even with ScheduleModule imported twice', async () => {
    const cluster = createCluster();
    const handler = vi.fn();
    const Tasks = decorated([Cron('* * * * * *', { name: 'tick' }), OnOneServer()], handler);
    const imports = [ScheduleModule.forRoot(), ScheduleModule.forRoot()];
    const { timers } = await replica([Tasks], { cluster, imports });
    await settleRealTimers();
    await cluster.advance('3s');
    timers.getCronJob('tick').stop();
    await cluster.advance('3s');
    expect(handler).toHaveBeenCalledTimes(3);
  });

  it('leaves the same class unguarded in another app, and in a sibling class', async () => {
    const ran = new Set<string>();
    class Base {
      @Cron('* * * * * *')
      handle() {
        ran.add(this.constructor.name);
      }
    }
    class Plain extends Base {}
    class Guarded extends Base {}
    OnOneServer()(Guarded.prototype, 'handle', { value: Base.prototype.handle });
    await replica([Base], { cluster: createCluster(), guardCron: true });
    await replica([Plain, Guarded], { cluster: createCluster() });
    await expect.poll(() => ran.size).toBeGreaterThan(0);
    await settleRealTimers();
    expect([...ran]).toEqual(['Plain']);
  });

  it.each([
    ['no ScheduleModule', () => [], true],
    ['cronJobs: false', () => [ScheduleModule.forRoot({ cronJobs: false })], false],
  ])('is listed but does not run with %s', async (_case, imports, warns) => {
    const cluster = createCluster();
    const Tasks = decorated([Cron(EVERY_MINUTE), OnOneServer()]);
    const { registry, logs } = await boot([Tasks], { cluster, imports: imports() });
    await cluster.advance('10m');
    expect(cluster.runs()).toEqual([]);
    expect(await registry.list()).toMatchObject([{ nextRunAt: null, overdueSince: null }]);
    expect(logs.some((line) => line.includes('does not import ScheduleModule'))).toBe(warns);
    expect(await registry.run('Tasks.handle')).toEqual({ status: 'succeeded' });
  });

  it('gets no argument under guardCron alone, and a TaskContext under a decorator', async () => {
    const got = {};
    class Tasks {
      @Cron(EVERY_MINUTE)
      purge(tenant?: string | null, ...rest) {
        got['purge'] = [tenant, ...rest];
      }
      @Cron(EVERY_MINUTE)
      count(...args) {
        got['count'] = args.length;
      }
      @Cron(EVERY_MINUTE)
      @OnOneServer()
      wrapped(...args: TaskContext[]) {
        got['wrapped'] = args[0].scheduledAt.toISOString();
      }
    }
    const cluster = createCluster();
    await replica([Tasks], { cluster, guardCron: true });
    await cluster.advance('30s');
    expect(got).toStrictEqual({
      purge: [undefined],
      count: 0,
      wrapped: '2027-03-01T12:00:00.000Z',
    });
  });

  it.each(['0 0 */2 * 1', '0 0 */2 * 1-5', '0 9 1-31 * 1', '5/45 * * * *'])(
    'runs "%s" when cron would',
    async (expression) => {
      const Tasks = decorated([Cron(expression, { name: 'job', timeZone: 'Asia/Tokyo' })]);
      const { registry, timers } = await replica([Tasks], { guardCron: true, enabled: false });
      const expected = timers
        .getCronJob('job')
        .nextDates(40)
        .map((date) => date.toJSDate());

      const from = new Date(expected[0].getTime() - 1);
      expect(registry.nextRuns('job', { from, count: 40 })).toEqual(expected);
    },
  );

  it('is an ordinary method when called directly', async () => {
    const Tasks = decorated([WithoutOverlapping(), Cron(EVERY_MINUTE)], () => 'direct');
    const cluster = createCluster();
    const { app } = await replica([Tasks], { cluster });
    expect(app.get(Tasks).handle()).toBe('direct');
    expect(cluster.runs()).toEqual([]);
  });

  it('loses its lock at the cap, and is drained at shutdown', async () => {
    const cluster = createCluster();
    const handler = ({ signal }) => cluster.clock.sleep('1h', signal);
    const Tasks = decorated([Cron('0 12 * * *'), WithoutOverlapping({ expiresAt: '5m' })], handler);
    const { app, heard, registry } = await replica([Tasks], { cluster });
    const lost = heard('LockLost');
    await cluster.advance('6m');
    expect(lost).toHaveLength(1);

    const steps: string[] = [];
    void registry.run('Tasks.handle').then(() => steps.push('ended'));
    await cluster.advance('1s');
    const closed = app.close().then(() => steps.push('closed'));
    await cluster.advance('30s');
    await closed;
    expect(steps).toEqual(['ended', 'closed']);
  });
});

describe('a guard that cannot work', () => {
  it.each([
    [[Interval(1000), OnOneServer()], /@OnOneServer on Tasks.handle .*@Interval.*every\(/],
    [[OnOneServer(), Timeout(1000)], /@Timeout.*every\(/],
    [[WithoutOverlapping(), Interval(1000)], /@WithoutOverlapping .*@Interval.*every\(/],
    [[Cron(EVERY_MINUTE), DebounceFor('1s')], /@DebounceFor .* no meaning/],
    [[Cron(EVERY_MINUTE), Scheduled(EVERY_MINUTE)], /beside its @Cron/],
    [[Cron('61 * * * *'), OnOneServer()], /Task "Tasks.handle".*61/],
    [[Cron(new Date(NaN)), OnOneServer()], /Task "Tasks.handle".*valid date/],
  ])('fails the boot (%#)', async (decorators, message) => {
    await expect(replica([decorated(decorators)])).rejects.toThrow(message);
  });

  it('fails the boot on a request-scoped provider', async () => {
    const Tasks = decorated([Cron(EVERY_MINUTE), OnOneServer()]);
    Injectable({ scope: Scope.REQUEST })(Tasks);
    await expect(replica([Tasks])).rejects.toThrow(/request-scoped/);
  });
});
