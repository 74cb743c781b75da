import { once } from 'node:events';
import { setTimeout as realPause } from 'node:timers/promises';
import { Controller, Injectable, Module, UseGuards } from '@nestjs/common';
import { LazyModuleLoader, REQUEST } from '@nestjs/core';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Leader, memoryStore } from '../../lib/index.js';
import { PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { boot, createCluster, defining } from '../support/app.js';

/** Replicas of an app whose leader does `work`. Each call of it is noted in `terms`. */
function setup(work = (_lock, _clock): unknown => undefined) {
  const cluster = createCluster();
  const terms = [];
  const live = () => terms.filter(({ lock }) => !lock.signal.aborted).map(({ by }) => by);
  let mostAtOnce = 0;
  onTestFinished(() => expect(mostAtOnce).toBeLessThan(2));

  function join(by, options = {}, others = []) {
    class Feed {
      @Leader('feed')
      follow(lock) {
        terms.push({ by, lock, at: cluster.clock.monotonic() });
        mostAtOnce = Math.max(mostAtOnce, live().length);
        return work(lock, cluster.clock);
      }
    }
    return boot([Feed, ...others], { cluster, ...options });
  }
  return { cluster, terms, live, join };
}

describe('@Leader', () => {
  it('is called on one replica, which stays leader after the method has returned', async () => {
    const { cluster, terms, live, join } = setup();
    await join('a');
    await join('b');
    const { registry } = await boot([], { cluster });

    await cluster.advance('2m');

    expect(terms).toHaveLength(1);
    expect(live()).toEqual(['a']);
    expect((await registry.replicas()).map(({ leads }) => leads)).toEqual([['feed'], [], []]);
  });

  it('is told as shutdown begins, and passes on only once the method has ended', async () => {
    const { cluster, terms, live, join } = setup(async ({ signal }, clock) => {
      await once(signal, 'abort');
      await clock.sleep('5s');
      signal.throwIfAborted();
    });
    const { app, errors } = await join('a');
    await join('b');

    const closing = app.close();
    await cluster.advance('4s');
    expect(live()).toEqual([]);
    await cluster.advance('2s');
    await closing;

    expect(live()).toEqual(['b']);
    expect(terms[0].lock.signal.reason.code).toBe('SHUTTING_DOWN');
    expect(terms[1].lock.fencingToken).toBeGreaterThan(terms[0].lock.fencingToken);
    expect(errors).toEqual([]);
  });

  it('passes on within a lease of a crash, and not before the lease has ended', async () => {
    const { cluster, live, join } = setup();
    const { app } = await join('a');
    await cluster.advance('700ms');
    const { registry } = await join('b');
    await cluster.advance('1300ms');

    cluster.crash(app);
    await cluster.advance('29999ms');
    expect(live()).toEqual([]);
    await cluster.advance('1ms');

    expect(live()).toEqual(['b']);
    expect(await registry.replicas()).toMatchObject([{ leads: ['feed'], isSelf: true }]);
  });

  it('reports a throw, and backs off up to a minute', async () => {
    const { cluster, terms, live, join } = setup(() => Promise.reject(new Error('No feed.')));
    const { errors } = await join('a');

    await cluster.advance('190s');

    expect(terms.map(({ at }) => at / 1000)).toEqual([0, 2, 6, 14, 30, 62, 122, 182]);
    expect(live()).toEqual([]);
    expect(errors).toHaveLength(8);
    expect(errors[0]).toMatchObject({ name: 'feed', source: 'leader' });
  });

  it('lets another replica try after a throw', async () => {
    const { cluster, terms, live, join } = setup(() => {
      if (terms.at(-1).by === 'a') throw new Error('No feed.');
    });
    await join('a');
    await join('b');

    await cluster.advance('10s');

    expect(live()).toEqual(['b']);
  });

  it('holds a new election after a lost lease, and after a release', async () => {
    const { cluster, terms, live, join } = setup();
    await join('a');

    cluster.clock.stall('31s');
    await cluster.advance('2s');
    expect(terms).toHaveLength(2);
    await terms[1].lock.release();
    expect(live()).toEqual([]);
    await cluster.advance('1s');

    expect(terms).toHaveLength(3);
    expect(live()).toEqual(['a']);
  });

  it('outlasts an outage of the store, which is no error of its own', async () => {
    const { cluster, live, join } = setup();
    const store = memoryStore({ clock: cluster.clock });
    const { errors } = await join('a', { store });

    const calls = ['read', 'swap'].map((call) => vi.spyOn(store, call));
    for (const call of calls) call.mockRejectedValue(new Error('It is down.'));
    await cluster.advance('1m');
    expect(live()).toEqual([]);
    for (const call of calls) call.mockRestore();
    await cluster.advance('2s');

    expect(live()).toEqual(['a']);
    expect(errors).toEqual([]);
  });

  it('gives way to production, and never starts beside it', async () => {
    const { cluster, terms, live, join } = setup();
    await join('staging', { environment: 'staging' });
    expect(live()).toEqual(['staging']);

    await join('production', { environment: 'production' });
    const { logs } = await join('preview', { environment: 'preview' });
    await cluster.advance('10s');

    expect(terms.map(({ by }) => by)).toEqual(['staging', 'production']);
    expect(logs.filter((line) => line.includes('"preview", leads nothing'))).toHaveLength(1);
  });

  it('is not called with the timers off, or in a command', async () => {
    const { cluster, terms, join } = setup();
    await join('web', { enabled: false });
    vi.stubEnv(PASSIVE_VARIABLE, '1');
    onTestFinished(() => void vi.unstubAllEnvs());
    await join('command');

    await cluster.advance('10s');

    expect(terms).toEqual([]);
  });

  it("does not keep a test's clock from awaiting a run", async () => {
    const { cluster, join } = setup();
    await join('a', {}, [defining((s) => s.call('slow', () => realPause(30)).everyMinute())]);

    await cluster.advance('30s');

    expect(cluster.runs()).toMatchObject([{ status: 'succeeded' }]);
  });

  it.each([
    [' feed ', /@Leader on Other.follow has the name "feed", as Feed.follow has/],
    [undefined, /@Leader on Other.follow: Its name must be some text/],
  ])('fails the boot with a second name of %j', async (name, says) => {
    class Other {
      @Leader(name)
      follow() {}
    }
    const { join } = setup();

    await expect(join('a', { cluster: undefined }, [Other])).rejects.toThrow(says);
  });
});

describe('@Leader on a class that is no provider at boot', () => {
  function listener() {
    const locks = [];
    @Injectable()
    class Listener {
      canActivate = () => true;

      @Leader('listener')
      listen(lock) {
        locks.push(lock);
      }
    }
    return { Listener, locks };
  }

  it('leads once its module has been loaded lazily, however often', async () => {
    const { Listener, locks } = listener();
    @Module({ providers: [Listener] })
    class Lazy {}
    const cluster = createCluster();
    const { app, errors } = await boot([], { cluster });

    await app.get(LazyModuleLoader).load(() => Lazy);
    await app.get(LazyModuleLoader).load(() => Lazy);
    await cluster.advance('10s');

    expect(locks.map(({ signal }) => signal.aborted)).toEqual([false]);
    expect(errors).toEqual([]);
  });

  it('leads from the first instance, and is reported, if a factory hides the class', async () => {
    const { Listener, locks } = listener();
    const useFactory = () => Reflect.construct(Listener, []);
    const cluster = createCluster();
    const hidden = { provide: 'hidden', useFactory, inject: [REQUEST] };
    const { app, logs, errors } = await boot([hidden], { cluster });
    // The warning names the first few marks of the process, which can be those of other test files.
    expect(logs.join('\n')).toMatch(/warn: No provider is known to have .*factory of "hidden"/);

    await app.resolve('hidden');
    await app.resolve('hidden');
    await cluster.advance('10s');

    expect(locks.map(({ signal }) => signal.aborted)).toEqual([false]);
    expect(errors).toMatchObject([
      { name: 'Listener.listen', source: 'leader', error: { code: 'INVALID_DECORATOR' } },
    ]);
  });

  it('fails the boot if a late factory constructs it under another token', async () => {
    class Watcher {
      @Leader('watcher')
      watch() {}
    }
    const made = { provide: 'made', useFactory: () => new Watcher(), inject: [REQUEST] };

    await expect(boot([made])).rejects.toThrow(/@Leader on Watcher.watch has no effect.*"made"/);
  });

  it('fails the boot on a guard', async () => {
    @Controller()
    @UseGuards(listener().Listener)
    class Orders {}

    await expect(boot([], { controllers: [Orders] })).rejects.toThrow(
      '@Leader on Listener.listen has no effect on a guard',
    );
  });
});
