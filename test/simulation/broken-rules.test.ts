import { expect, it } from 'vitest';
import { BROKEN_RULES, storyOf } from './broken-rules.js';
import { loadLibrary } from './library.js';
import { simulate } from './simulate.js';

const library = await loadLibrary();
/** The long search checks that a good share of all seeds catch each edit, so one of these will. */
const MOST_SEEDS = 60;

it.each(BROKEN_RULES)(
  'notices when the library breaks the rule that $rule',
  { timeout: 300_000 },
  async (broken) => {
    const [faulty, story] = [await loadLibrary(broken), storyOf(broken)];
    const findings = async (tried, seed: number) =>
      (await simulate(tried, seed, story)).violations[broken.caughtBy];

    let seed = 1;
    while (seed <= MOST_SEEDS && (await findings(faulty, seed)).length === 0) seed++;

    expect(seed, `The first seed to fail "${broken.caughtBy}"`).toBeLessThanOrEqual(MOST_SEEDS);
    expect(await findings(library, seed)).toEqual([]);
  },
);

it('refuses an edit that no longer matches the source', async () => {
  const edit = { file: 'coordination/lease.ts', from: 'no such code', to: '' };

  await expect(loadLibrary(edit)).rejects.toThrow('has `no such code` 0 times');
});
