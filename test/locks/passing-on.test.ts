import { expect, it } from 'vitest';
import { RUNTIME } from '../../lib/nest/tokens.js';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

/** Two replicas that take one lock as a worker does for its jobs. */
async function setup() {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  async function replica() {
    const store = stores.link();
    const runtime = (await boot([], { cluster, store })).app.get(RUNTIME);
    const take = (options = {}) =>
      runtime
        .backend()
        .locks.acquire(
          runtime.key('lock', 'account'),
          runtime.leaseTerms('account', { isNeverAwaited: true, ...options }),
        );
    return { store, take };
  }
  return { cluster, a: await replica(), b: await replica() };
}

function offer(lock) {
  lock.isOffered = true;
  return lock;
}

it('passes an offered lock on with no store call, and lets only the last holder free it', async () => {
  const { a, b } = await setup();
  const first = offer(await a.take());
  const { swap } = a.store.calls;

  const second = await a.take();
  await first.release();

  expect(a.store.calls.swap).toBe(swap);
  expect(second.fencingToken).toBeGreaterThan(first.fencingToken);
  expect([await a.take(), await b.take()]).toEqual([undefined, undefined]);
  await second.release();
  expect((await b.take()).fencingToken).toBeGreaterThan(second.fencingToken);
});

it('renews a lock that was passed on, and counts its limit from then', async () => {
  const { cluster, a, b } = await setup();
  offer(await a.take({ capMs: 60_000 }));
  await cluster.advance('900ms');
  const second = await a.take({ capMs: 60_000 });

  await cluster.advance('59999ms');
  expect([second.signal.aborted, await b.take()]).toEqual([false, undefined]);
  await cluster.advance('1ms');
  expect(second.signal.aborted).toBe(true);
});

it('gives the next replica a higher token than any that a dead one passed on', async () => {
  const { cluster, a, b } = await setup();
  let last = await a.take();
  for (let n = 0; n < 5000; n++) last = offer(last) && (await a.take());

  a.store.faults.isDown = true;
  await cluster.advance('31s');

  expect(last.signal.aborted).toBe(true);
  expect((await b.take()).fencingToken).toBeGreaterThan(last.fencingToken);
});

it.each([
  ['an old grant', 1000, {}],
  ['a rank', 0, { rank: { value: 1, keepMs: 0 } }],
  ['another lease', 0, { leaseMs: 5000 }],
  ['a lock that callers wait for', 0, { isNeverAwaited: false }],
])('asks the store anew for %s', async (_, ageMs, options) => {
  const { cluster, a } = await setup();
  const first = offer(await a.take());
  await cluster.advance(`${ageMs}ms`);
  const { swap } = a.store.calls;

  const second = await a.take(options);

  expect(a.store.calls.swap).toBe(swap + 2);
  expect(second.fencingToken).toBeGreaterThan(first.fencingToken);
});
