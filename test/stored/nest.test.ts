import { AsyncLocalStorage } from 'node:async_hooks';
import { Inject, Injectable, Module, Scope } from '@nestjs/common';
import { LazyModuleLoader, REQUEST } from '@nestjs/core';
import { expect, it } from 'vitest';
import { OnSchedule, StoredSchedules } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { handling, storedFleet } from './digests.js';

const AT_NOON = { at: '2027-03-01 12:00' };

async function runAtNoon(providers, names = ['digest']) {
  const cluster = createCluster();
  const { app } = await boot(providers, { cluster });
  for (const name of names) await app.get(StoredSchedules).set(name, 'a', AT_NOON);
  await cluster.advance('1m');
}

it('starts a handler that a lazy module brings, on schedules that were set before', async () => {
  const { cluster, worker } = storedFleet();
  const { app, schedules } = await worker();
  await schedules.set('remind', 'a', AT_NOON);
  await cluster.advance('40s');

  @Module({ providers: [handling('remind', () => {})] })
  class Lazy {}
  await app.get(LazyModuleLoader).load(() => Lazy);
  await cluster.advance('5s');

  expect(cluster.runs('remind')).toMatchObject([{ id: 'a', status: 'succeeded' }]);
});

it('makes a request-scoped handler for each run, with the context as its request', async () => {
  const seen = [];
  @Injectable({ scope: Scope.REQUEST })
  class Scoped {
    constructor(@Inject(REQUEST) readonly request) {}

    @OnSchedule('digest')
    handle() {
      seen.push(this.request.id);
    }
  }

  await runAtNoon([Scoped]);

  expect(seen).toEqual(['a']);
});

it("calls through other libraries' decorators, above or below it, and serves two names", async () => {
  const seen = [];
  const Wrapped = (label) => (_target, _key, descriptor) => {
    const inner = descriptor.value;
    descriptor.value = function (context) {
      seen.push(label);
      return inner.call(this, context);
    };
  };
  class Decorated {
    @Wrapped('above')
    @OnSchedule('digest')
    @OnSchedule('remind')
    @Wrapped('below')
    handle({ name }) {
      seen.push(name);
    }
  }

  await runAtNoon([Decorated], ['digest', 'remind']);

  expect(seen.sort()).toEqual(['above', 'above', 'below', 'below', 'digest', 'remind']);
});

it('shows a run nothing of the request that set it', async () => {
  const tenant = new AsyncLocalStorage();
  const seen = [];
  const look = () => seen.push(tenant.getStore());
  const { app, next } = await boot([handling('digest', look, (s) => s.when(look))]);
  const succeeded = next('TaskSucceeded');

  await tenant.run('acme', () => app.get(StoredSchedules).set('digest', 'a', { at: new Date() }));
  await succeeded;

  expect(seen).toEqual([undefined, undefined]);
});

it("takes 'now' on the real clock, whose time has a fraction", async () => {
  const { app, next } = await boot([handling('digest', () => {})]);
  const succeeded = next('TaskSucceeded');

  await app.get(StoredSchedules).set('digest', 'a', { at: 'now' });

  expect(await succeeded).toMatchObject({ id: 'a' });
});
