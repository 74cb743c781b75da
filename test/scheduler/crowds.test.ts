import { describe, expect, it } from 'vitest';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

const COUNT = 1000;

async function setup() {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  const store = stores.link();
  const tasks = (schedule) => {
    for (let n = 0; n < COUNT; n++) {
      schedule.call(`task-${n}`, () => {}).everyMinute();
    }
  };
  const join = (link = stores.link()) =>
    boot(tasks, { cluster, store: link }).then((replica) => ({ ...replica, store: link }));
  return { cluster, store, join, ...(await boot(tasks, { cluster, store })) };
}

describe('a thousand tasks that fall due together', () => {
  it('all start, and all are written up', async () => {
    const { cluster, registry } = await setup();

    await cluster.advance('30s');

    const ended = (await registry.list()).filter((row) => !row.running && row.lastRun.runId);
    expect(ended).toHaveLength(COUNT);
  });

  it('can be run again by a listener that hears of their end', async () => {
    const { cluster, registry, next } = await setup();
    const again = next('TaskSucceeded').then(({ name }) => registry.run(name));

    await cluster.advance('30s');

    expect(await again).toEqual({ status: 'succeeded' });
  });

  it('are shared without a race, and taken over within a second if a replica is gone', async () => {
    const { cluster, store, join } = await setup();
    const other = await join();
    await cluster.advance('5s');
    store.calls.swap = other.store.calls.swap = 0;

    await cluster.advance('26s');
    expect(store.calls.swap + other.store.calls.swap).toBe(2 * COUNT);
    expect(store.calls.swap).toBeGreaterThan(0.9 * COUNT);
    expect(store.calls.swap).toBeLessThan(1.1 * COUNT);

    await cluster.advance('58s');
    store.faults.isDown = true;
    await cluster.advance('2s');
    expect(
      cluster
        .runs()
        .slice(COUNT)
        .map(({ replica }) => replica),
    ).toEqual(Array(COUNT).fill(1));
  });
});
