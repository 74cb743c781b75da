import { describe, expect, it } from 'vitest';
import { FAULTS } from './faults.js';
import { loadLibrary } from './library.js';
import { describeFailure, simulate } from './simulate.js';

const library = await loadLibrary();
/** The calm is long enough for the rarest task to run again. */
const SHORT = { faultsMs: 150_000, longestGapMs: 15_000, calmMs: 170_000 };
const KEEPING_DATA = Object.keys(FAULTS).filter((kind) => kind !== 'data-loss');

describe('the simulation', { timeout: 300_000 }, () => {
  it.each([
    { seed: 1, faults: KEEPING_DATA, concurrency: Infinity },
    { seed: 2, faults: Object.keys(FAULTS), concurrency: 6 },
  ])(
    'finds nothing wrong with tasks, locks and leaders under seed $seed',
    async ({ seed, faults, concurrency }) => {
      const outcome = await simulate(library, seed, {
        ...SHORT,
        faults,
        options: { concurrency },
        layout: { replicas: 4 },
      });

      expect(describeFailure(seed, outcome)).toBe('');
      expect(outcome.figures.faults).toBeGreaterThan(5);
      expect(outcome.figures['occurrences, bound to start at once']).toBeGreaterThan(200);
      expect(outcome.figures['runs under a limit or a rate']).toBeGreaterThan(20);
      expect(outcome.figures['terms of a leader']).toBeGreaterThan(2);
    },
  );

  it('finds nothing wrong with stored schedules', async () => {
    const outcome = await simulate(library, 1, {
      ...SHORT,
      faults: ['kill', 'restart', 'lost-replies', 'late-calls', 'stall', 'outage'],
      tasks: ['rare'],
      options: { storesSchedules: true, concurrency: Infinity },
      layout: { replicas: 3 },
    });

    expect(describeFailure(1, outcome)).toBe('');
    expect(outcome.figures['stored schedules, edits during a run']).toBeGreaterThan(5);
    expect(outcome.figures['stored schedules, bound to start at once']).toBeGreaterThan(50);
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
});
