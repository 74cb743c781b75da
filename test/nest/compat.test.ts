import { BullModule, getQueueToken } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { createTransport } from 'nodemailer';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { bullInternals } from '../../lib/nest/compat/bull-internals.js';
import { checkContainer } from '../../lib/nest/compat/container.js';
import { startupNodesOf } from '../../lib/nest/compat/drivers/ioredis.js';
import { sendOnceThrough } from '../../lib/nest/compat/drivers/node-redis.js';
import { aroundLazyLoads } from '../../lib/nest/compat/lazy-modules.js';
import { settledProviders } from '../../lib/nest/compat/settled-providers.js';
import { PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { decorated, replica } from '../cron/support.js';
import { boot, createCluster } from '../support/app.js';

afterEach(() => {
  vi.unstubAllEnvs();
});

const refusal = (packageName) => ({
  code: 'UNSUPPORTED_VERSION',
  message: expect.stringContaining(`version of ${packageName} has changed`),
});

describe('a package whose internals have changed fails the boot by name', () => {
  it('@nestjs/core', async () => {
    const { app } = await boot([]);
    const modules = app.get(ModulesContainer);
    const { imports, providers, controllers } = [...modules.values()][0];
    const changed = new Map([['core', { imports, providers, controllers }]]);

    expect(() => checkContainer(changed)).toThrow(expect.objectContaining(refusal('@nestjs/core')));
  });

  it('@nestjs/core, without a way to wait for a provider', async () => {
    const providers = new Map(['asker', 'config'].map((token) => [token, { token }]));
    const waiting = settledProviders(new Map([['app', { providers }]]), 'asker', /config/);

    await expect(waiting).rejects.toMatchObject(refusal('@nestjs/core'));
  });

  it('nodemailer, unless the app names a sender', async () => {
    const mailer = createTransport({ jsonTransport: true });
    delete mailer._defaults;

    await expect(boot([], { mailer })).rejects.toMatchObject(refusal('nodemailer'));
    await expect(boot([], { mailer, mailFrom: 'ops@example.com' })).resolves.toBeDefined();
  });

  it('@nestjs/schedule, without its table of jobs', async () => {
    class ScheduleModule {
      static forRoot = () => ({ module: ScheduleModule, providers: [SchedulerRegistry] });
    }
    const booting = boot([], { imports: [ScheduleModule.forRoot()], guardCron: true });

    await expect(booting).rejects.toMatchObject(refusal('@nestjs/schedule'));
  });

  it('@nestjs/schedule, with other metadata', async () => {
    const Tasks = decorated([Cron('* * * * *')]);
    Reflect.deleteMetadata('SCHEDULE_CRON_OPTIONS', Tasks.prototype.handle);

    await expect(boot([Tasks], { guardCron: true })).rejects.toMatchObject(
      refusal('@nestjs/schedule'),
    );
  });

  it('@nestjs/bullmq, without its worker class', async () => {
    vi.stubEnv(PASSIVE_VARIABLE, '1');
    @Module({})
    class Changed extends BullModule {
      static _workerClass = undefined;
    }

    await expect(boot([], { imports: [Changed] })).rejects.toMatchObject(refusal('@nestjs/bullmq'));
  });

  it('@nestjs/bullmq, with other tokens', async () => {
    @Module({ providers: [{ provide: 'queue:mail', useValue: { obliterate() {} } }] })
    class Changed extends BullModule {}
    const booting = boot((schedule) => schedule.job('mail', 'send').daily(), {
      imports: [Changed],
    });

    await expect(booting).rejects.toMatchObject(refusal('@nestjs/bullmq'));
  });

  it('@nestjs/bullmq, with other tokens for options', async () => {
    @Module({ providers: [{ provide: getQueueToken('mail'), useValue: {} }] })
    class Changed extends BullModule {}

    await expect(boot([], { imports: [Changed] })).rejects.toMatchObject(refusal('@nestjs/bullmq'));
  });

  it.each([
    ['@nestjs/core', () => aroundLazyLoads({}, vi.fn(), vi.fn())],
    ['bullmq', () => bullInternals.extendJobs({}, vi.fn())],
    ['ioredis', () => startupNodesOf({})],
    ['@redis/client', () => sendOnceThrough({})],
  ])('%s, without a private member', (packageName, use) => {
    expect(use).toThrow(expect.objectContaining(refusal(packageName)));
  });

  it('signal-exit', async () => {
    Reflect.set(process, '__signal_exit_emitter__', { listeners: 1 });

    await expect(boot([]).finally(forgetEmitter)).rejects.toMatchObject(refusal('signal-exit'));
  });
});

function forgetEmitter() {
  Reflect.deleteProperty(process, '__signal_exit_emitter__');
}

describe('a module is not recognised by its name alone', () => {
  it("so an app's own ScheduleModule and the BullModule of @nestjs/bull are left alone", async () => {
    vi.stubEnv(PASSIVE_VARIABLE, '1');
    @Module({})
    class ScheduleModule {}
    @Module({ providers: [class BullExplorer {}] })
    class BullModule {}

    await expect(boot([], { imports: [ScheduleModule, BullModule] })).resolves.toBeDefined();
  });

  it('so @Cron is guarded in a build that renames ScheduleModule', async () => {
    const name = vi.spyOn(ScheduleModule, 'name', 'get').mockReturnValue('e');
    const cluster = createCluster();
    await replica([decorated([Cron('* * * * *')])], { cluster, guardCron: true });
    name.mockRestore();

    await cluster.advance('1m');

    expect(cluster.runs()).toHaveLength(1);
  });
});
