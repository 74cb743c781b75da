import { AsyncLocalStorage } from 'node:async_hooks';
import { Controller, Inject, Injectable, Module, Scope, UseGuards } from '@nestjs/common';
import { LazyModuleLoader, REQUEST } from '@nestjs/core';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { describe, expect, it } from 'vitest';
import {
  DefineSchedule,
  OnOneServer,
  Scheduled,
  SchedulingModule,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';

function billing() {
  const calls: string[] = [];
  class Billing {
    readonly customer = 'made';

    @Scheduled('* * * * *')
    @OnOneServer()
    @WithoutOverlapping()
    async charge() {
      calls.push(`charge ${this.customer}`);
    }

    @DefineSchedule()
    define(schedule) {
      schedule.call('remind', () => calls.push(`remind ${this.customer}`)).everyMinute();
    }
  }
  return { Billing, calls };
}

function moduleOf(metadata) {
  @Module(metadata)
  class Feature {}
  return Feature;
}

const provided = (...providers) => ({ providers });
const factory = (Type, rest = {}) => ({ provide: Type, useFactory: () => new Type(), ...rest });
const scoped = (Type, scope) => ({ provide: 'billing', useClass: Type, scope });

const KINDS = {
  class: (Type) => provided(Type),
  value: (Type) => provided({ provide: 'billing', useValue: new Type() }),
  factory: (Type) => provided(factory(Type, { provide: 'billing' })),
  'request-scoped class': (Type) => provided(scoped(Type, Scope.REQUEST)),
  'transient class': (Type) => provided(scoped(Type, Scope.TRANSIENT)),
  'factory that injects the request': (Type) => provided(factory(Type, { inject: [REQUEST] })),
  'transient factory': (Type) => provided(factory(Type, { scope: Scope.TRANSIENT })),
  'class with an alias': (Type) => provided(Type, { provide: 'alias', useExisting: Type }),
  'request-scoped class with an alias': (Type) =>
    provided(scoped(Type, Scope.REQUEST), { provide: Type, useExisting: 'billing' }),
  'class behind a proxy': (Type) => provided(new Proxy(Type, {})),
  controller: (Type) => (Controller()(Type), { controllers: [Type] }),
};

describe.each(Object.entries(KINDS))('the tasks of a %s', (_kind, metadataOf) => {
  it('run once', async () => {
    const { Billing, calls } = billing();
    const cluster = createCluster();
    await boot([], { cluster, imports: [moduleOf(metadataOf(Billing))] });

    await cluster.advance('1m');

    expect(calls.sort()).toEqual(['charge made', 'remind made']);
  });

  it('run once in a module that is loaded lazily, however often', async () => {
    const { Billing, calls } = billing();
    const cluster = createCluster();
    const { app } = await boot([], { cluster });
    const Inner = moduleOf(metadataOf(Billing));
    const Outer = moduleOf({ imports: [Inner] });
    for (const type of [Outer, Outer, Inner]) await app.get(LazyModuleLoader).load(() => type);

    await cluster.advance('1m');

    expect(calls.sort()).toEqual(['charge made', 'remind made']);
  });
});

describe('a lazily loaded module', () => {
  it.each(['a factory', 'onModuleInit', 'onApplicationBootstrap'])(
    'can be loaded by %s',
    async (hook) => {
      const { Billing, calls } = billing();
      const Lazy = moduleOf(provided(Billing));
      const useFactory = (loader) => {
        const load = () => loader.load(() => Lazy).then(() => 'loaded');
        return hook === 'a factory' ? load() : { [hook]: load };
      };
      const cluster = createCluster();
      await boot([{ provide: 'loads', useFactory, inject: [LazyModuleLoader] }], { cluster });

      await cluster.advance('1m');

      expect(calls).toHaveLength(2);
    },
  );

  it('defines its tasks outside the context of the request that loads it', async () => {
    const tenant = new AsyncLocalStorage();
    const seen = [];
    class Tasks {
      @DefineSchedule()
      define() {
        seen.push(tenant.getStore());
      }
    }
    const { app } = await boot([]);

    await tenant.run('acme', () => app.get(LazyModuleLoader).load(() => moduleOf(provided(Tasks))));

    expect(seen).toEqual([undefined]);
  });

  it('fails to load, each time, with a guarded @Cron', async () => {
    class Reports {
      @Cron('* * * * *')
      @OnOneServer()
      build() {}
    }
    const Lazy = moduleOf(provided(Reports));
    const { app } = await boot([], { imports: [ScheduleModule.forRoot()] });
    const load = () => app.get(LazyModuleLoader).load(() => Lazy);

    await expect(load()).rejects.toThrow(/@OnOneServer on Reports.build .* lazily loaded/);
    await expect(load()).rejects.toThrow('Reports.build');
  });

  it('cannot be where forRoot() is', async () => {
    const app = await Test.createTestingModule({}).compile();
    const Lazy = moduleOf({ imports: [SchedulingModule.forRoot()] });

    await expect(app.get(LazyModuleLoader).load(() => Lazy)).rejects.toThrow('root module');
  });
});

describe('a task that cannot be scheduled', () => {
  it.each([{ inject: [REQUEST] }, { scope: Scope.TRANSIENT }])(
    'fails the boot if a factory with %o constructs its class under another token',
    async (scope) => {
      class Invoices {
        @Scheduled('* * * * *')
        send() {}
      }
      const imported = { Invoices };

      for (const useFactory of [() => new Invoices(), async () => new imported.Invoices()]) {
        await expect(boot([{ provide: 'invoices', useFactory, ...scope }])).rejects.toThrow(
          /@Scheduled on Invoices.send has no effect.*factory of "invoices".*provide: TheClass/,
        );
      }
    },
  );

  it('is not suspected of a factory that constructs a class which is also provided', async () => {
    class Receipts {
      @Scheduled('* * * * *')
      send() {}
    }
    const copy = { provide: 'copy', useFactory: () => new Receipts(), inject: [REQUEST] };

    const { registry } = await boot([Receipts, copy]);

    expect(await registry.list()).toMatchObject([{ name: 'Receipts.send' }]);
  });

  it('runs from the first instance, and is reported, if a factory hides its class', async () => {
    class Hidden {
      @Scheduled('* * * * *')
      charge() {}
    }
    const cluster = createCluster();
    const hidden = factory(Hidden, { provide: 'billing', inject: [REQUEST] });
    const { app, logs, errors } = await boot([hidden], { cluster });
    expect(logs.join('\n')).toMatch(/warn: .*factory of "billing".*provide: TheClass/);

    expect(await app.resolve('billing')).toBeInstanceOf(Hidden);
    await app.resolve('billing');
    await cluster.advance('2m');

    expect(cluster.runs('Hidden.charge')).toMatchObject(Array(2).fill({ status: 'succeeded' }));
    expect(errors).toMatchObject([{ name: 'Hidden.charge', error: { code: 'INVALID_DECORATOR' } }]);
  });

  it('is not suspected of a transient factory that has shown its class', async () => {
    const { Billing, calls } = billing();
    class User {
      constructor(@Inject('billing') readonly billing) {}
    }
    const cluster = createCluster();
    const made = factory(Billing, { provide: 'billing', scope: Scope.TRANSIENT });
    const { logs } = await boot([made, User], { cluster });

    await cluster.advance('1m');

    expect(calls).toHaveLength(2);
    expect(logs.filter((line) => line.startsWith('warn'))).toEqual([]);
  });

  it('fails the boot on a guard', async () => {
    @Injectable()
    class Throttle {
      canActivate = () => true;

      @Scheduled('* * * * *')
      forget() {}
    }
    @Controller()
    @UseGuards(Throttle)
    class Orders {}

    await expect(boot([], { controllers: [Orders] })).rejects.toThrow(
      '@Scheduled on Throttle.forget has no effect on a guard',
    );
  });

  it('fails the boot if its class is provided twice, and says where', async () => {
    const { Billing } = billing();
    const imports = [moduleOf(provided({ provide: 'eu', useClass: Billing }))];

    await expect(boot([Billing], { imports })).rejects.toThrow(
      /"Billing" in RootTestModule and as "eu" in Feature.*@DefineSchedule/,
    );
  });
});

describe('the default name of a task', () => {
  function named(name, ...decorators) {
    const Type = Object.defineProperty(class {}, 'name', { value: name });
    const descriptor = Reflect.decorate(decorators, Type.prototype, 'bill', { value() {} });
    Object.defineProperty(Type.prototype, 'bill', descriptor);
    return [{ provide: 'billing', useClass: Type }];
  }

  it.each(['', 's', 'Xe', '$t', 'aBe', 'A_e'])('is refused for the class "%s"', async (name) => {
    await expect(boot(named(name, Scheduled('@daily')))).rejects.toThrow(
      `@Scheduled on ${name}.bill needs a name`,
    );
    await expect(boot(named(name, Cron('@daily')), { guardCron: true })).rejects.toThrow(
      "@Cron(schedule, { name: '...' })",
    );
  });

  it.each([
    ['Tax', Scheduled('@daily'), 'Tax.bill'],
    ['SMS', Scheduled('@daily'), 'SMS.bill'],
    ['s', Scheduled('@daily', { name: 'bill' }), 'bill'],
    ['s', Scheduled((s) => s.daily().name('bill')), 'bill'],
    ['s', Cron('@daily', { name: 'bill' }), 'bill'],
  ])('is a word, or is not needed (%#)', async (className, decorator, name) => {
    const { registry } = await boot(named(className, decorator), { guardCron: true });

    expect(await registry.list()).toMatchObject([{ name }]);
  });
});
