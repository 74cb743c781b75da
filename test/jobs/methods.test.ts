import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  memoryStore,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { gate } from './support/queue-app.js';
import { serviceWith } from './support/service.js';

const first = (id) => id;
const fail = () => Promise.reject(new Error('down'));

/** Two replicas of a service whose one method records its calls and then runs `body`. */
async function replicas(decorators, body = async (..._args) => {}, options = {}) {
  const calls = [];
  const Service = serviceWith(decorators, async (...args) => {
    calls.push(args.join(' '));
    await body(...args);
    return args.at(-1);
  });
  const shared = 'cluster' in options ? options : { store: memoryStore(), ...options };
  const apps = [await boot([Service], shared), await boot([Service], shared)];
  return { calls, apps, a: apps[0].app.get(Service), b: apps[1].app.get(Service) };
}

describe('@ShouldBeUnique on a method', () => {
  it('drops calls on any replica while one runs, and frees the identity after a failure', async () => {
    const hold = gate();
    const body = (id) => id === 1 && hold.opened.then(() => Promise.reject(new Error('no')));
    const { a, b, calls, apps } = await replicas([ShouldBeUnique({ id: first })], body);
    const skipped = apps[1].heard('UniqueJobSkipped');
    const running = a.run(1, 'first');
    await eventually(() => expect(calls).toHaveLength(1));

    expect([await b.run('1', 'second'), await b.run(2, 'other')]).toEqual([undefined, 'other']);
    expect(skipped).toEqual([{ name: 'Service.run', id: '1' }]);
    hold.open();
    await expect(running).rejects.toThrow('no');
    expect(await b.run('1', 'third')).toBe('third');
  });

  it('without an id compares the arguments, and refuses those it cannot', async () => {
    const { a } = await replicas([ShouldBeUnique()]);
    const args = [{ x: 1, y: 2 }, { y: 2, x: 1 }, 1, '1', null, NaN, new Date(0), new Date(1)];

    const results = await Promise.all(args.map((arg) => a.run(arg, 'ran')));

    expect(results).toEqual(args.map((_, index) => (index === 1 ? undefined : 'ran')));
    for (const opaque of [new Map([[1, 2]]), () => {}, new (class Secret {})()]) {
      await expect(a.run(opaque)).rejects.toMatchObject({ code: 'INVALID_JOB_ID' });
    }
  });

  it('until processing, lets one call wait behind the running one', async () => {
    const hold = gate();
    const policies = [WithoutOverlapping(), ShouldBeUniqueUntilProcessing({ id: () => 'all' })];
    const { a, b, calls } = await replicas(policies, () => hold.opened);
    const running = a.run('running');
    await eventually(() => expect(calls).toHaveLength(1));

    const waiting = b.run('waiting');
    expect(await b.run('dropped')).toBeUndefined();
    hold.open();

    expect(await Promise.all([running, waiting])).toEqual(['running', 'waiting']);
  });

  it('keeps its state in the store that via names', async () => {
    const hold = gate();
    const body = (label) => label === 'first' && hold.opened;
    const down = { name: 'down', scope: 'process', read: fail, swap: fail, write: fail };
    const options = { store: down, stores: { side: memoryStore() } };
    const policy = ShouldBeUnique({ id: () => 'all', via: 'side' });
    const { a, b, calls } = await replicas([policy], body, options);
    const running = a.run('first');
    await eventually(() => expect(calls).toHaveLength(1));

    expect(await b.run('second')).toBeUndefined();
    hold.open();
    await running;
  });
});

describe('@WithoutOverlapping on a method', () => {
  it('makes callers on every replica take turns', async () => {
    let active = 0;
    const peaks = [];
    const { a, b } = await replicas([WithoutOverlapping()], async () => {
      peaks.push(++active);
      await new Promise(setImmediate);
      active--;
    });

    const results = await Promise.all([0, 1, 2, 3, 4, 5].map((n) => (n % 2 ? a : b).run(n)));

    expect(results).toEqual([0, 1, 2, 3, 4, 5]);
    expect(peaks).toEqual(Array(6).fill(1));
  });

  it('gives up after 30 seconds', async () => {
    const cluster = createCluster();
    const hold = gate();
    const { a, b, calls } = await replicas([WithoutOverlapping()], () => hold.opened, { cluster });
    const running = a.run('holder');
    await cluster.advance('0s', { awaitRuns: false });
    let error;
    b.run('waiter').catch((thrown) => (error = thrown));

    await cluster.advance('29s', { awaitRuns: false });
    expect(error).toBeUndefined();
    await cluster.advance('2s', { awaitRuns: false });

    expect(error).toMatchObject({ code: 'LOCK_TIMEOUT' });
    expect(calls).toEqual(['holder']);
    hold.open();
    await running;
  });

  it('throws on re-entry, but not for another id or after the call has ended', async () => {
    let later;
    const ended = gate();
    const { a } = await replicas([WithoutOverlapping({ id: first })], async (id, plan) => {
      if (plan === 'same') await a.run(id);
      if (plan === 'other') await a.run(id + 1);
      if (plan === 'later') later = ended.opened.then(() => a.run(id, 'done'));
    });

    await expect(a.run(1, 'same')).rejects.toMatchObject({ code: 'LOCK_REENTRY' });
    expect(await a.run(1, 'other')).toBe('other');
    await a.run(1, 'later');
    ended.open();
    expect(await later).toBe('done');
  });
});

describe('@DebounceFor on a method', () => {
  async function debounced(options?, body?) {
    const cluster = createCluster();
    const policy = DebounceFor('2s', { id: first, ...options });
    const advance = (duration) => cluster.advance(duration, { awaitRuns: false });
    return { ...(await replicas([policy], body, { cluster })), advance };
  }

  it("runs only the cluster's last call, which alone gets the result", async () => {
    const { a, b, calls, apps, advance } = await debounced();
    const events = apps.map((app) => app.heard('JobDebounced'));
    const results = [a.run(1, 'v0'), a.run(1, 'v1'), a.run(2, 'other')];
    await advance('1s');
    results.push(b.run(1, 'v2'));

    await advance('1999ms');
    expect(calls).toEqual(['2 other']);
    await advance('1ms');

    expect(await Promise.all(results)).toEqual([undefined, undefined, 'other', 'v2']);
    expect(events.flat()).toEqual(Array(2).fill({ name: 'Service.run', id: '1' }));
  });

  it('runs a steady stream at each maxWait', async () => {
    const { a, b, calls, advance } = await debounced({ maxWait: '3s' });
    for (let second = 0; second < 6; second++) {
      void (second % 2 ? a : b).run(1, second);
      await advance('1s');
    }
    expect(calls).toEqual(['1 2', '1 5']);
  });

  it('follows a running call with exactly one more, never beside it', async () => {
    const hold = gate();
    const { a, b, calls, advance } = await debounced({}, () => hold.opened);
    for (const [index, service] of [a, b, a, b].entries()) {
      void service.run(1, index);
      await advance('3s');
    }
    expect(calls).toEqual(['1 0']);

    hold.open();
    await advance('5s');

    expect(calls).toEqual(['1 0', '1 3']);
  });

  it('reports the failure of a call that nobody awaits, and rejects for one who does', async () => {
    const { a, apps, advance } = await debounced({}, fail);
    void a.run(1);
    const awaited = a.run(2);
    await advance('2s');

    await expect(awaited).rejects.toThrow('down');
    expect(apps[0].errors).toMatchObject(Array(2).fill({ name: 'Service.run', source: 'job' }));
  });

  it('runs a pending call at shutdown, unless another replica has a later one', async () => {
    const { a, b, calls, apps } = await replicas([DebounceFor('1h', { id: first })]);
    void a.run(1, 'last');
    void a.run(2, 'replaced');
    await new Promise(setImmediate);
    void b.run(2, 'last');
    await new Promise(setImmediate);

    await apps[0].app.close();
    expect(calls).toEqual(['1 last']);
    await apps[1].app.close();
    expect(calls).toEqual(['1 last', '2 last']);
  });
});
