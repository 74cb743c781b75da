import { describe, expect, it } from 'vitest';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

const COUNT = 1000;

async function setup() {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  const store = stores.link();
  const writesAtStart = [];
  const tasks = (schedule) => {
    for (let n = 0; n < COUNT; n++) {
      schedule.call(`task-${n}`, () => writesAtStart.push(store.calls.write)).everyMinute();
    }
  };
  const join = (link = stores.link()) =>
    boot(tasks, { cluster, store: link }).then((replica) => ({ ...replica, store: link }));
  return { cluster, writesAtStart, store, join, ...(await boot(tasks, { cluster, store })) };
}

describe('a thousand tasks that fall due together', () => {
  it('all start before any is written up, and all are written up', async () => {
    const { cluster, writesAtStart, registry } = await setup();

    await cluster.advance('30s');

    const ended = (await registry.list()).filter((row) => !row.running && row.lastRun.runId);
    expect(writesAtStart).toEqual(Array(COUNT).fill(0));
    expect(ended).toHaveLength(COUNT);
  });

  it('can be run again by a listener that hears of their end', async () => {
    const { cluster, registry, next } = await setup();
    const again = next('TaskSucceeded').then(({ name }) => registry.run(name));

    await cluster.advance('30s');

    expect(await again).toEqual({ status: 'succeeded' });
  });

  it('are left to the replica that won them last time, and taken over when it is gone', async () => {
    const { cluster, store, join } = await setup();
    const spare = await join();
    await cluster.advance('31s');
    const skips = spare.heard('TaskSkipped');
    spare.store.calls.swap = 0;

    await cluster.advance('1m');
    expect(skips.map(({ reason }) => reason)).toEqual(Array(COUNT).fill('already-claimed'));
    expect(spare.store.calls.swap).toBe(0);

    store.faults.isDown = true;
    await cluster.advance('1m');
    expect(cluster.runs().filter(({ replica }) => replica === 1)).toHaveLength(COUNT);
    expect(cluster.runs()).toHaveLength(3 * COUNT);
  });
});
