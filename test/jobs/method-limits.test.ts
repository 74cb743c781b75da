import { describe, expect, it } from 'vitest';
import {
  currentLock,
  MaxConcurrent,
  RateLimited,
  RetryAfter,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  ThrottlesExceptions,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';
import { mostInSpan, peakMeter, range } from './support/measures.js';
import { decorate, serviceWith } from './support/service.js';

const first = (id) => id;

/** Two replicas of a service. `call` goes to each in turn, and resolves to its result or error. */
async function setup(decorators, body = (..._args) => {}) {
  const cluster = createCluster();
  const starts = [];
  const Service = serviceWith(decorators, (...args) => {
    starts.push({ args, at: cluster.clock.monotonic() });
    return body(cluster.clock, ...args);
  });
  const replicas = [await boot([Service], { cluster }), await boot([Service], { cluster })];
  let calls = 0;
  const call = (...args) =>
    replicas[calls++ % 2].app
      .get(Service)
      .run(...args)
      .catch((error) => error);
  const advance = (duration) => cluster.advance(duration);
  return { cluster, replicas, starts, call, advance, times: () => starts.map(({ at }) => at) };
}

describe('@MaxConcurrent on a method', () => {
  it('runs so many at once across replicas, and the others in order of arrival', async () => {
    const { peaks, during } = peakMeter();
    const body = (clock) => during('all', () => clock.sleep('1s'));
    const { call, advance, starts } = await setup([MaxConcurrent(3)], body);

    const calls = [];
    for (const n of range(9)) {
      calls.push(call(n));
      await advance('10ms');
    }
    await advance('5s');

    expect(await Promise.all(calls)).toEqual(Array(9).fill(undefined));
    expect(peaks.all).toBe(3);
    expect(starts.map(({ args }) => args[0])).toEqual(range(9));
  });

  it('rejects after wait, and shares its slots with LockService under a key', async () => {
    const { call, advance, replicas } = await setup(
      [MaxConcurrent(2, { key: 'export', id: first, wait: '1s' })],
      () => currentLock().fencingToken,
    );
    const held = await Promise.all(
      replicas.map(({ locks }) => locks.acquire('export:7', { limit: 2 })),
    );

    const late = call(7);
    await advance('1s');
    expect(await late).toMatchObject({ code: 'LOCK_TIMEOUT', message: /Give @MaxConcurrent/ });
    expect(await call(8)).toBeTypeOf('number');
    await held[0].release();
    expect(await call(7)).toBeTypeOf('number');
  });
});

describe('@RateLimited on a method', () => {
  it('lets a burst through at once, and the rest as the span moves on', async () => {
    const { call, advance, times } = await setup([RateLimited(4, '1m', { wait: '10m' })]);

    for (const n of range(10)) void call(n);
    await advance('0s');
    expect(times()).toHaveLength(4);
    await advance('3m');

    expect(times()).toHaveLength(10);
    expect(mostInSpan(times(), 60_000)).toBe(4);
    expect(times().at(-1)).toBeLessThan(121_000);
  });

  it('takes its limit from the arguments, where Infinity means none', async () => {
    const max = (plan) => ({ free: 1, pro: Infinity })[plan];
    const { call } = await setup([RateLimited(max, '1h', { id: first, wait: '0s' })], () => 'ran');

    const results = [];
    for (const plan of ['free', 'free', 'pro', 'pro', 'trial']) results.push(await call(plan));

    expect(results.map((result) => result.code ?? result)).toEqual([
      'ran',
      'LOCK_TIMEOUT',
      'ran',
      'ran',
      'INVALID_OPTION',
    ]);
    expect(results[4].message).toMatch(
      /limit function of @RateLimited on Service.run.*not undefined/,
    );
  });

  it('uses up no other limit while it waits for one', async () => {
    const { call, advance, starts } = await setup([
      RateLimited(1, '1m', { id: first, wait: '10m' }),
      RateLimited(3, '1h', { wait: '10m' }),
      WithoutOverlapping(),
    ]);

    for (const id of 'aaaab') void call(id);
    await advance('1s');
    expect(starts.map(({ args }) => args[0]).sort()).toEqual(['a', 'b']);
    await advance('10m');

    expect(starts).toHaveLength(3);
  });

  it('hands RetryAfter to the caller, and holds the identity back as long', async () => {
    const body = (_clock, _id, isRefused) => isRefused && Promise.reject(new RetryAfter('20s'));
    const { call, advance, starts } = await setup([RateLimited(100, '1s', { id: first })], body);

    expect(await call('a', true)).toBeInstanceOf(RetryAfter);
    void call('a');
    await call('b');
    await advance('20s');

    expect(starts.map(({ args, at }) => `${args[0]} ${at}`)).toEqual(['a 0', 'b 0', 'a 20000']);
  });

  it('counts no call that unique drops', async () => {
    const policies = [ShouldBeUnique(), RateLimited(2, '1h', { wait: '0s' })];
    const { call, advance, starts } = await setup(policies, (clock) => clock.sleep('1s'));

    for (const id of 'aaab') void call(id);
    await advance('1s');

    expect(starts.map(({ args }) => args[0]).sort()).toEqual(['a', 'b']);
  });
});

describe('@ThrottlesExceptions on a method', () => {
  const failsWith = (_clock, message) => message && Promise.reject(new Error(message));

  it('counts only failures in a row that its "when" accepts', async () => {
    const when = (error) => error.message === 'down';
    const { call, starts } = await setup(
      [ThrottlesExceptions(2, '1m', { when, wait: '0s' })],
      failsWith,
    );

    for (const message of ['down', '', 'down', 'invalid', 'invalid', 'down']) await call(message);

    expect(starts).toHaveLength(6);
    expect(await call('')).toMatchObject({ code: 'LOCK_TIMEOUT' });
  });

  it('lets one call try after each pause, and all follow its success', async () => {
    const body = async (clock, message) => {
      await clock.sleep('1s');
      if (message || clock.monotonic() < 100_000) throw new Error('down');
    };
    const { call, advance, times } = await setup(
      [ThrottlesExceptions(1, '1m', { wait: '1h' })],
      body,
    );
    void call('down');
    await advance('1s');

    range(4).forEach(() => call());
    await advance('5m');

    expect(times().map((at) => Math.floor(at / 1000))).toEqual([0, 61, 122, 123, 123]);
  });
});

it('refuses a call that would wait for a key that its own caller holds', async () => {
  class Accounts {
    async transfer(id) {
      return this.withdraw(id);
    }
    async withdraw(_id) {}
  }
  for (const member of ['transfer', 'withdraw']) {
    decorate(Accounts, member, [WithoutOverlapping({ key: 'account', id: first })]);
  }
  const { app } = await boot([Accounts], { cluster: createCluster() });

  await expect(app.get(Accounts).transfer(7)).rejects.toMatchObject({ code: 'LOCK_REENTRY' });
});

it('has a call ask again if its place under a rate has passed while it was held up', async () => {
  const cluster = createCluster();
  const { clock } = cluster;
  const times = [];
  const policies = [ShouldBeUniqueUntilProcessing(), RateLimited(1, '1s')];
  const Service = serviceWith(policies, () => void times.push(clock.monotonic()));
  const stores = unreliableStore(clock);
  const store = stores.link();
  store.faults.afterSwap = (key, expected) =>
    key.includes(':call-unique:') && expected !== undefined && clock.sleep('1500ms');
  const [slow, quick] = [
    await boot([Service], { cluster, store }),
    await boot([Service], { cluster, store: stores.link() }),
  ];

  const calls = [slow.app.get(Service).run('slow')];
  await cluster.advance('1200ms');
  calls.push(quick.app.get(Service).run('quick'));
  await cluster.advance('3s');
  await Promise.all(calls);

  expect(times[1] - times[0]).toBe(1000);
});
