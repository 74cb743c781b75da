import { expect, it } from 'vitest';
import { BROKEN_RULES, storyOf } from './broken-rules.js';
import { loadLibrary } from './library.js';
import { describeFailure, simulate } from './simulate.js';

const library = await loadLibrary();
const seeds = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

it.each(seeds(30))('finds nothing wrong under seed %i', async (seed) => {
  expect(describeFailure(seed, await simulate(library, seed))).toBe('');
});

it.each(seeds(10))('finds nothing wrong with stored schedules under seed %i', async (seed) => {
  const outcome = await simulate(library, seed, { options: { storesSchedules: true } });

  expect(describeFailure(seed, outcome)).toBe('');
});

it.each(BROKEN_RULES)(
  'one seed in five, or more, notices a breach of the rule that $rule',
  async (broken) => {
    const [faulty, story] = [await loadLibrary(broken), storyOf(broken)];
    let catches = 0;

    for (const seed of seeds(20)) {
      if ((await simulate(faulty, seed, story)).violations[broken.caughtBy].length > 0) catches++;
      expect((await simulate(library, seed, story)).violations[broken.caughtBy]).toEqual([]);
    }

    expect(catches).toBeGreaterThanOrEqual(4);
  },
);
