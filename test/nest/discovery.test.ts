import { Controller, Inject, Injectable, Module, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { CronExpression } from '@nestjs/schedule';
import { describe, expect, it } from 'vitest';
import {
  DefineSchedule,
  OnOneServer,
  Scheduled,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';

const names = (rows) => rows.map(({ name }) => name).sort();

describe('discovery', () => {
  it('finds providers, controllers, factories and inherited methods, each once', async () => {
    class Base {
      @Scheduled(CronExpression.EVERY_MINUTE)
      inherited() {}

      @Scheduled('0 0 1 1 *')
      replaced() {}
    }
    class Child extends Base {
      @Scheduled('* * * * *')
      override replaced() {}
    }
    @Controller()
    class Orders {
      @Scheduled((s) => s.everyMinute())
      expire() {}
    }
    class Made {
      @Scheduled('* * * * *', { name: 'made' })
      work() {}
    }
    const providers = [
      Child,
      { provide: 'alias', useExisting: Child },
      { provide: 'again', useFactory: (child) => child, inject: [Child] },
      { provide: 'made', useFactory: () => new Made() },
      { provide: 'bare', useValue: Object.create(null) },
    ];
    const cluster = createCluster();
    await boot(providers, { cluster, controllers: [Orders] });

    await cluster.advance('1m');

    expect(names(cluster.runs())).toEqual([
      'Child.inherited',
      'Child.replaced',
      'Orders.expire',
      'made',
    ]);
  });

  it('makes a request-scoped provider afresh for each run', async () => {
    const seen = [];
    @Injectable({ scope: Scope.REQUEST })
    class UnitOfWork {
      constructor(@Inject(REQUEST) readonly request) {}
    }
    @Injectable()
    class Billing {
      constructor(@Inject(UnitOfWork) readonly unit) {}

      @Scheduled('* * * * *')
      charge(context) {
        seen.push({ unit: this.unit, isOwnContext: this.unit.request === context });
      }
    }
    @Module({ providers: [UnitOfWork, Billing] })
    class BillingModule {}
    const cluster = createCluster();
    await boot([], { cluster, imports: [BillingModule] });

    await cluster.advance('2m');

    expect(seen).toMatchObject([{ isOwnContext: true }, { isOwnContext: true }]);
    expect(seen[0].unit).not.toBe(seen[1].unit);
  });

  it('lets an async definition use what other providers loaded at start-up', async () => {
    class Config {
      async onModuleInit() {
        this.cron = await Promise.resolve('15 4 * * *');
      }
    }
    class Tasks {
      constructor(@Inject(Config) readonly config) {}

      @DefineSchedule()
      async define(schedule) {
        const cron = await Promise.resolve(this.config.cron);
        return schedule.call('warm', () => {}).cron(cron);
      }
    }
    const { registry } = await boot([Tasks, Config]);

    expect(await registry.list()).toMatchObject([{ name: 'warm', expression: '15 4 * * *' }]);
  });

  it('leaves a direct call of a task method unguarded', async () => {
    const cluster = createCluster();
    let calls = 0;
    class Stock {
      @OnOneServer()
      @WithoutOverlapping({ expiresAt: '1h' })
      @Scheduled('* * * * *')
      async sync() {
        calls++;
        await cluster.clock.sleep('90s');
      }

      @Scheduled('* * * * *')
      @ShouldBeUnique()
      async count() {
        await cluster.clock.sleep('90s');
      }
    }
    const { app } = await boot([Stock], { cluster });
    await cluster.advance('91s');

    void app.get(Stock).sync();

    expect(calls).toBe(2);
    expect(names(cluster.skips())).toEqual(['Stock.count', 'Stock.sync']);
  });
});
