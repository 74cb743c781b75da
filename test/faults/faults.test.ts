import { rm } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { drawFaults, FAULT_KINDS } from './faults.js';
import { startFaultyProxy } from './proxy.js';
import { runUnderFaults } from './run.js';
import { runUsualRecipe } from './usual-recipe.js';

const ON_A_LOADED_MACHINE = { timeout: 300_000 };
const ALWAYS_EXERCISED = [
  'unique identities',
  'debounced identities',
  'ordered identities',
  'runs under a limit or a rate',
  'resumable occurrences',
  'backfilled runs',
  'stored schedules, edits during a run',
  'runs that were replaced',
];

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

describe.each(['redis', 'postgres', 'distant-redis', 'capped-redis'] as const)(
  'on %s',
  (server) => {
    it('keeps every guarantee through each kind of fault', ON_A_LOADED_MACHINE, async () => {
      const goal = { occurrences: 300, faults: FAULT_KINDS.length };

      const { violations, figures, directory } = await runUnderFaults({ server, seed: 1, ...goal });

      expect(Object.values(violations).flat(), `The history is in ${directory}`).toEqual([]);
      expect(figures.occurrences).toBeGreaterThanOrEqual(goal.occurrences);
      for (const kind of FAULT_KINDS) expect(figures[`faults, ${kind}`]).toBeGreaterThan(0);
      for (const figure of ALWAYS_EXERCISED) expect(figures[figure], figure).toBeGreaterThan(0);
      await rm(directory, { recursive: true });
    });
  },
);

it('keeps locks through blocked event loops', ON_A_LOADED_MACHINE, async () => {
  const goal = { occurrences: 300, faults: 12, only: ['blocked-loop' as const] };

  const { violations, figures, directory } = await runUnderFaults({
    server: 'redis',
    seed: 1,
    ...goal,
  });

  expect(Object.values(violations).flat(), `The history is in ${directory}`).toEqual([]);
  expect(figures['runs that outlasted their lease in a blocked loop']).toBeGreaterThan(0);
  await rm(directory, { recursive: true });
});

it('fails the usual recipe under 300 ms of skew', async () => {
  const { violations, directory } = await runUsualRecipe(5);

  expect(violations['no occurrence started twice']).not.toEqual([]);
  await rm(directory, { recursive: true });
});
