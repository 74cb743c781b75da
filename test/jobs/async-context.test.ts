import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, it, vi } from 'vitest';
import { DebounceFor, memoryStore, ShouldBeUnique, WithoutOverlapping } from '../../lib/index.js';
import { boot } from '../support/app.js';
import { useRedis } from './support/backends.js';
import { byId, queueWith } from './support/queue-app.js';
import { serviceWith } from './support/service.js';

const backend = useRedis();
const tenant = new AsyncLocalStorage();
const asEach = (work) => Promise.all(['a', 'b', 'c'].map((name) => tenant.run(name, work, name)));

/** Notes the tenant in whose context each call of `target[method]` is made. */
function tenantsCalling(target, method) {
  const seen = [];
  const original = target[method];
  const spy = vi.spyOn(target, method).mockImplementation(function (...args) {
    seen.push(tenant.getStore());
    return original.apply(this, args);
  });
  return { seen, spy };
}

it.each([
  ['UniqueJobSkipped', () => ShouldBeUnique({ id: byId })],
  ['JobDebounced', () => DebounceFor('1h', { id: byId })],
])(
  "keeps callers' contexts from the listeners of %s and from shared reads",
  async (event, policy) => {
    const jobs = queueWith(backend, [policy()]);
    await (await jobs.producer()).queue.add('a', { id: 1 });
    const { queue, events } = await jobs.producer();
    const heardAs = [];
    events.on(event, () => heardAs.push(tenant.getStore()));
    const reads = tenantsCalling(queue, 'getJob');

    await asEach(() => queue.add('a', { id: 1 }));

    expect(heardAs).toEqual([undefined, undefined, undefined]);
    expect(new Set(reads.seen)).toEqual(new Set([undefined]));
  },
);

it.each([
  ['@WithoutOverlapping', () => WithoutOverlapping()],
  ['@ShouldBeUnique', () => ShouldBeUnique()],
  ['@DebounceFor', () => DebounceFor('1ms')],
])("runs each call under %s in its own caller's context", async (_, policy) => {
  const Service = serviceWith([policy()], () => tenant.getStore());
  const { app } = await boot([Service], { store: memoryStore() });

  expect(await asEach((name) => app.get(Service).run(name))).toEqual(['a', 'b', 'c']);
});
