import { Inject, Module, Scope } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import {
  Cron,
  Interval,
  ScheduleExplorer,
  ScheduleModule,
  SchedulerRegistry,
  Timeout,
} from '@nestjs/schedule';
import { CronJob } from 'cron';
import { describe, expect, it, vi } from 'vitest';
import { OnOneServer } from '../../lib/index.js';
import { createCluster } from '../support/app.js';
import { decorated, replica, settleRealTimers } from './support.js';

describe('guardCron with several instances of one class', () => {
  const synced: string[] = [];
  class Sync {
    constructor(@Inject('region') readonly region) {}

    @Cron('* * * * *')
    run() {
      synced.push(this.region);
    }
  }
  const region = (name) => [Sync, { provide: 'region', useValue: name }];
  const token = (name) => ({ provide: name, useFactory: () => new Sync(name) });
  @Module({ providers: region('eu') })
  class Europe {}
  @Module({ providers: region('us') })
  class America {}
  class Regional {}
  const regional = (name) => ({ module: Regional, providers: region(name) });

  it.each([
    ['two tokens', [token('eu'), token('us')], [], ['eu', 'us']],
    ['two modules', [], [Europe, America], ['Europe', 'America']],
    ['one dynamic module twice', [], [regional('eu'), regional('us')], ['1', '2']],
  ])('runs each once across replicas, under %s', async (_way, providers, modules, suffixes) => {
    synced.length = 0;
    const cluster = createCluster();
    const imports = [ScheduleModule.forRoot(), ...modules];
    await replica(providers, { cluster, imports, guardCron: true });
    const { registry, logs } = await replica(providers, { cluster, imports, guardCron: true });

    await cluster.advance('1m');

    const names = suffixes.map((suffix) => `Sync.run@${suffix}`);
    expect(synced.sort()).toEqual(['eu', 'us']);
    expect((await registry.list()).map(({ name }) => name)).toEqual(names);
    expect(logs.join()).toContain(names.join(', '));
  });

  it('guards every job that one instance gets through other tokens', async () => {
    const handler = vi.fn();
    const Tasks = decorated([Cron('* * * * * *')], handler);
    const again = { provide: 'again', useFactory: (tasks) => tasks, inject: [Tasks] };
    // What @nestjs/schedule does for an alias before version 12.
    const useFactory = (modules, tasks) => ({
      onModuleInit: () =>
        modules.get(ScheduleExplorer, { strict: false }).lookupSchedulers(tasks, 'handle'),
    });
    const alias = { provide: 'alias', useFactory, inject: [ModuleRef, Tasks] };
    const cluster = createCluster();
    const { timers } = await replica([Tasks, again, alias], { cluster, guardCron: true });

    await settleRealTimers();
    await cluster.advance('1s');

    expect(timers.getCronJobs().size).toBe(3);
    expect(handler).toHaveBeenCalledTimes(1);
  });
});

describe('what guardCron leaves on every replica', () => {
  const job = () => new CronJob('0 0 1 1 *', () => {});
  class Cache {
    constructor(@Inject(SchedulerRegistry) readonly timers) {}

    @Cron('0 0 1 1 *')
    guarded() {}

    @Interval(3_600_000)
    refresh() {}

    @Timeout('named', 3_600_000)
    warm() {}

    onApplicationBootstrap() {
      this.timers.addCronJob('digest', job());
    }
  }

  it('is named in the boot line', async () => {
    const { logs } = await replica([Cache], { guardCron: true });

    expect(logs.find((line) => line.includes('1 task on'))).toMatch(
      /Not guarded, so on every replica: @Interval Cache.refresh, @Timeout Cache.warm, addCronJob\("digest"\)(\.|$)/,
    );
  });

  it('leaves out the timers that ScheduleModule has turned off', async () => {
    const imports = [ScheduleModule.forRoot({ intervals: false, timeouts: false })];
    const { logs } = await replica([Cache], { guardCron: true, imports });

    expect(logs.join('\n')).toContain('on every replica: addCronJob("digest")');
  });

  it('gets one warning for the jobs that are added later', async () => {
    const { logs, timers } = await replica([Cache], { guardCron: true });

    for (const name of ['acme', 'globex']) timers.addCronJob(name, job());

    expect(logs.filter((line) => line.startsWith('warn'))).toEqual([
      expect.stringContaining('addCronJob("acme")'),
    ]);
  });
});

describe('a guard on a @Cron that @nestjs/schedule does not find', () => {
  const Tasks = decorated([Cron('* * * * *'), OnOneServer()]);

  it('fails the boot on a transient factory', async () => {
    const provider = { provide: Tasks, useFactory: () => new Tasks(), scope: Scope.TRANSIENT };

    await expect(replica([provider])).rejects.toThrow(/Tasks.handle .* transient factory/);
  });

  it('is reported on a method that the instance has bound', async () => {
    const tasks = new Tasks();
    tasks.handle = tasks.handle.bind(tasks);

    const { logs } = await replica([{ provide: Tasks, useValue: tasks }]);

    expect(logs.join()).toContain('did not find the @Cron of "Tasks.handle"');
  });
});
