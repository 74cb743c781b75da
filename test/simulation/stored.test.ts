import { expect, it } from 'vitest';
import { loadLibrary } from './library.js';
import { describeFailure, simulate } from './simulate.js';

const library = await loadLibrary();
const STORY = {
  faults: ['kill', 'restart', 'lost-replies', 'late-calls', 'stall', 'outage'],
  faultsMs: 200_000,
  longestGapMs: 15_000,
  calmMs: 200_000,
  tasks: ['rare'],
  options: { storesSchedules: true },
};
const MOST_SEEDS = 20;

it.each([1, 2])('finds nothing wrong with stored schedules under seed %i', async (seed) => {
  const outcome = await simulate(library, seed, STORY);

  expect(describeFailure(seed, outcome)).toBe('');
  expect(outcome.figures['stored schedules, edits during a run']).toBeGreaterThan(10);
});

it.each([
  {
    rule: 'a deleted schedule is not claimed',
    file: 'tasks/stored/stored-task.ts',
    from: 'return { next: deleted(state), result: true };',
    to: 'return { result: true };',
    caughtBy: 'no stored schedule ran an older version',
  },
  {
    rule: 'a timer does not run again for the same instant',
    file: 'tasks/stored/edits.ts',
    from: '{ ...state, startAt, endAt, limit, data };',
    to: '{ ...state, startAt, endAt, limit, data, claimed: 0, accounted: 0 };',
    caughtBy: 'no stored occurrence started twice or early',
  },
  {
    rule: 'the index finds a run whose replica has died',
    file: 'tasks/stored/stored-state.ts',
    from: 'Math.min(nextCheckAt(state, conditions), NEVER)',
    to: 'NEVER',
    caughtBy: 'no stored schedule or timer was lost',
  },
])('notices when the library breaks the rule that $rule', { timeout: 300_000 }, async (broken) => {
  const faulty = await loadLibrary(broken);

  for (let seed = 1; seed <= MOST_SEEDS; seed++) {
    const { violations } = await simulate(faulty, seed, STORY);
    if (violations[broken.caughtBy].length > 0) return;
  }
  expect.fail(`None of ${MOST_SEEDS} seeds failed the check "${broken.caughtBy}".`);
});
