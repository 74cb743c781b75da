import { rm } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { expect, it, onTestFinished } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { drawFaults, FAULT_KINDS } from './faults.js';
import { startFaultyProxy } from './proxy.js';
import { runUnderFaults } from './run.js';
import { runUsualRecipe } from './usual-recipe.js';

it('draws the same faults from the same seed', () => {
  const draw = (seed) => {
    const faults = drawFaults(seed);
    return Array.from({ length: 100 }, () => faults.next().value);
  };

  expect(draw(1)).toEqual(draw(1));
  expect(draw(1)).not.toEqual(draw(2));
});

it('adds its distance to every round trip, and keeps the replies in order', async () => {
  const server = await startRedis();
  const proxy = await startFaultyProxy(server.port, 50);
  const client = new Redis({ host: '127.0.0.1', port: proxy.port });
  onTestFinished(() => (client.disconnect(), proxy.stop(), server.stop()));
  const count = async (afterMs) => {
    await delay(afterMs);
    const askedAt = performance.now();
    return { value: await client.incr('count'), tookMs: performance.now() - askedAt };
  };
  await client.ping();

  const replies = await Promise.all([0, 10, 20, 30].map(count));

  expect(replies.map(({ value }) => value)).toEqual([1, 2, 3, 4]);
  // Each of the two timers can be a millisecond early.
  expect(Math.min(...replies.map(({ tookMs }) => tookMs))).toBeGreaterThan(47);
});

// Only a run with true clocks can show that no job is stranded. Postgres is left to the long search.
it(
  'keeps every guarantee on Redis, through every fault but a wrong clock',
  { timeout: 600_000 },
  async () => {
    const only = FAULT_KINDS.filter((kind) => kind !== 'clock-step');
    const goal = { occurrences: 200, faults: only.length, only };

    const { violations, figures, directory } = await runUnderFaults({
      server: 'redis',
      seed: 1,
      isMachineBusy: true,
      ...goal,
    });

    expect(Object.values(violations).flat(), `The history is in ${directory}`).toEqual([]);
    for (const kind of only) expect(figures[`faults, ${kind}`]).toBeGreaterThan(0);
    for (const figure of ['occurrences, started', 'job runs', 'stored schedules, runs']) {
      expect(figures[figure], figure).toBeGreaterThan(0);
    }
    await rm(directory, { recursive: true });
  },
);

it('fails the usual recipe under 300 ms of skew', async () => {
  const { violations, directory } = await runUsualRecipe(5);

  expect(violations['no occurrence started twice']).not.toEqual([]);
  await rm(directory, { recursive: true });
});
