import { expect, it } from 'vitest';
import { Deployment } from './deployment.js';
import { loadLibrary } from './library.js';
import { World } from './world.js';

const NAMES = Array.from({ length: 150 }, (_, n) => `task-${n}`);

// Those that boot during the block never learn of the blocked replica, which the others still count.
it('runs every task while one replica is blocked and others boot', async () => {
  const world = new World(1);
  const options = { leaseMs: 30_000, maxStallMs: 600_000, concurrency: Infinity };
  const deployment = new Deployment(world, await loadLibrary(), [], options);
  const ran = new Set();
  function boot(count: number) {
    for (let n = 0; n < count; n++) {
      deployment.boot('production');
      deployment.all.at(-1)!.registry.add((schedule) => {
        for (const name of NAMES) schedule.call(name, () => void ran.add(name)).every('10s');
      });
    }
  }
  boot(4);
  await world.advance(15_000);
  const blocked = deployment.all[0];
  void blocked.locks.acquire('report');
  await world.advance(1000);

  blocked.process.main.stall(300_000);
  await world.advance(20_000);
  boot(2);
  await world.advance(20_000);
  ran.clear();
  await world.advance(10_000);

  expect(NAMES.filter((name) => !ran.has(name))).toEqual([]);
});
