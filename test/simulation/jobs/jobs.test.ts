import { describe, expect, it } from 'vitest';
import { describeFailure } from '../simulate.js';
import { loadJobs } from './app.js';
import { simulateJobs } from './simulate.js';

const library = await loadJobs();
const MOST_SEEDS = 30;

/** A rule, an edit to the library that breaks it, and the check that must notice. */
const BROKEN_RULES = [
  {
    rule: 'a job joins its line after those that were handed out before it',
    file: 'jobs/lines/intake.ts',
    from: '[...front.active, ...own]',
    to: '[...own]',
    caughtBy: 'ordered jobs ran in order',
  },
  {
    rule: 'a job that BullMQ passes over keeps its place',
    file: 'jobs/lines/intake.ts',
    from: 'latest ? await this.readPassedOver(latest) : []',
    to: '[]',
    caughtBy: 'ordered jobs ran in order',
  },
  {
    rule: 'a lock that is passed on gets a higher token',
    file: 'coordination/held-lock.ts',
    from: 'this.fencingToken + 1',
    to: 'this.fencingToken',
    caughtBy: 'fencing tokens rose',
  },
  {
    rule: 'no more run at once than the limit',
    file: 'coordination/limits/slots.ts',
    from: 'index < size;',
    to: 'index <= size;',
    caughtBy: 'no more ran at once than a limit allows',
  },
  {
    rule: 'no more start than the rate allows',
    file: 'coordination/limits/rate-record.ts',
    from: 'at + this.perMs > now',
    to: 'at + this.perMs / 2 > now',
    caughtBy: 'no more started than a rate allows',
  },
  {
    rule: 'another worker takes over the lines of a dead one',
    file: 'jobs/lines/sweeper.ts',
    from: 'lines.watchOf(needs).takeOver()',
    to: 'void needs',
    caughtBy: 'no job was lost or stranded',
  },
];

describe('the simulation of a queue', { timeout: 300_000 }, () => {
  it.each([1, 2, 3, 4, 5, 6])('finds nothing wrong under seed %i', async (seed) => {
    const outcome = await simulateJobs(library, seed);

    expect(describeFailure(seed, outcome)).toBe('');
    expect(outcome.figures.faults).toBeGreaterThan(5);
    expect(outcome.figures.jobs).toBeGreaterThan(200);
  });

  it('replays a seed exactly', async () => {
    const traceOf = async (seed: number) => {
      const lines: string[] = [];
      await simulateJobs(library, seed, (...line) => lines.push(line.join()));
      return lines.join('\n');
    };

    expect(await traceOf(3)).toBe(await traceOf(3));
  });

  it.each(BROKEN_RULES)('notices when the library breaks the rule that $rule', async (broken) => {
    const faulty = await loadJobs(broken);

    for (let seed = 1; seed <= MOST_SEEDS; seed++) {
      const outcome = await simulateJobs(faulty, seed);
      if (!outcome.violations[broken.caughtBy]?.length) continue;

      expect(describeFailure(seed, outcome)).toContain(`--seed ${seed} --jobs `);
      expect((await simulateJobs(library, seed)).violations[broken.caughtBy]).toEqual([]);
      return;
    }
    expect.fail(`None of ${MOST_SEEDS} seeds failed the check "${broken.caughtBy}".`);
  });
});
