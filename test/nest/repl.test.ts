import { PassThrough } from 'node:stream';
import { ConsoleLogger, Logger, Module } from '@nestjs/common';
import { repl } from '@nestjs/core';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { Scheduled, ScheduleRegistry, SchedulingModule } from '../../lib/index.js';
import { announceCliCommand } from '../../lib/support/passive.js';
import { settleRealTimers } from '../cron/support.js';

// The REPL makes the whole process passive, for as long as its logger is Nest's.
afterAll(() => {
  Logger.overrideLogger(new ConsoleLogger());
  announceCliCommand(undefined);
});

it("fires no timer in Nest's REPL, where a task can be run by hand", async () => {
  const fired = vi.fn();
  class Billing {
    @Scheduled('* * * * * *')
    charge() {
      fired('task');
    }

    @Cron('* * * * * *')
    remind() {
      fired('cron');
    }
  }
  @Module({ imports: [ScheduleModule.forRoot(), SchedulingModule.forRoot()], providers: [Billing] })
  class AppModule {}
  const server = await repl(AppModule, { input: new PassThrough(), output: new PassThrough() });
  onTestFinished(() => server.close());

  await settleRealTimers();
  await server.context.get(ScheduleRegistry).run('Billing.charge');

  expect(fired.mock.calls).toEqual([['task']]);
});
