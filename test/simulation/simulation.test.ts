import { describe, expect, it } from 'vitest';
import { BROKEN_RULES } from './broken-rules.js';
import { loadLibrary } from './library.js';
import { describeFailure, simulate } from './simulate.js';

const library = await loadLibrary();
/** Too short for every task to run again after the last fault, so only single checks apply. */
const BRIEF = {
  faultsMs: 100_000,
  longestGapMs: 20_000,
  calmMs: 10_000,
  takesLocks: false,
  meetsLimits: false,
};
const MOST_SEEDS = 30;

describe('the simulation', { timeout: 300_000 }, () => {
  it.each([1, 2])('finds nothing wrong under seed %i', async (seed) => {
    const outcome = await simulate(library, seed);

    expect(describeFailure(seed, outcome)).toBe('');
    expect(outcome.figures.faults).toBeGreaterThan(5);
    expect(outcome.figures['occurrences, started']).toBeGreaterThan(2000);
    expect(outcome.figures['runs under a limit or a rate']).toBeGreaterThan(20);
    expect(outcome.figures['backfilled runs']).toBeGreaterThan(0);
  });

  it('replays a seed exactly, down to each call of the store', async () => {
    const traceOf = async (seed: number) => {
      const lines: string[] = [];
      await simulate(library, seed, {
        faultsMs: 15_000,
        calmMs: 0,
        trace: (...line) => lines.push(line.join()),
      });
      return lines.join('\n');
    };

    const [first, other, second] = [await traceOf(4), await traceOf(5), await traceOf(4)];

    expect(second).toBe(first);
    expect(other).not.toBe(first);
  });

  it.each(BROKEN_RULES)('notices when the library breaks the rule that $rule', async (broken) => {
    const faulty = await loadLibrary(broken);
    const options = { concurrency: Infinity, maxStallMs: 0, ...broken.story.options };
    const story = { ...BRIEF, ...broken.story, options };

    for (let seed = 1; seed <= MOST_SEEDS; seed++) {
      const outcome = await simulate(faulty, seed, story);
      if (outcome.violations[broken.caughtBy].length === 0) continue;

      expect(describeFailure(seed, outcome)).toContain(`--seed ${seed} `);
      expect((await simulate(library, seed, story)).violations[broken.caughtBy]).toEqual([]);
      return;
    }
    expect.fail(`None of ${MOST_SEEDS} seeds failed the check "${broken.caughtBy}".`);
  });

  it('refuses an edit that no longer matches the source', async () => {
    const edit = { file: 'coordination/lease.ts', from: 'no such code', to: '' };

    await expect(loadLibrary(edit)).rejects.toThrow('has `no such code` 0 times');
  });
});
