import { join } from 'node:path';
import { actFor, type Owner, stopProgramsOf } from './processes.js';
import type { BenchRedis } from './redis.js';
import type { Case, Measure, Sample } from './scenario.js';
import { type CaseResult, type Entry, isOutclassed } from './verdicts.js';

interface Runner extends Owner {
  readonly entry: Entry;
  readonly prepare: () => Promise<Measure>;
  measure?: Measure;
}

/** Warms up every contestant, then lets them take turns, a different one first in each round. */
export async function runCase(
  { name, rounds, roundLimitSeconds, metrics, contestants }: Case,
  redis: BenchRedis,
  profiles?: string,
): Promise<CaseResult> {
  const runners = new Set<Runner>(
    contestants.map((contestant) => ({
      entry: { name: contestant.name, isOurs: contestant.isOurs ?? false, samples: [] },
      prepare: contestant.prepare,
      profileDirectory: profiles && join(profiles, slug(name), slug(contestant.name)),
    })),
  );
  const result = { name, metrics, entries: [...runners].map(({ entry }) => entry) };

  async function retire(runner: Runner) {
    runners.delete(runner);
    await stopProgramsOf(runner);
  }

  async function step(runner: Runner, work: () => Promise<unknown>) {
    const { entry } = runner;
    await redis.empty();
    await actFor(runner, work).catch((error: Error) => (entry.error = error.message));
    // Left running, its processes would take CPU from the next contestant.
    if (entry.error || entry.samples.at(-1)?.isOverwhelmed) await retire(runner);
  }

  for (const runner of runners) {
    await step(runner, async () => (runner.measure = await runner.prepare()));
  }
  for (let round = 0; round < rounds; round++) {
    for (const runner of rotate([...runners], round)) {
      const { entry, measure } = runner;
      await step(runner, async () => entry.samples.push(await within(roundLimitSeconds, measure!)));
    }
    await Promise.all([...runners].filter(({ entry }) => isOutclassed(entry, result)).map(retire));
  }
  await Promise.all([...runners].map(retire));
  return result;
}

function within(seconds: number | undefined, measure: Measure): Promise<Sample> {
  if (seconds === undefined) return measure();
  return new Promise((resolve, reject) => {
    const tooSlow = { values: {}, faults: [`stopped after ${seconds} s`], isOverwhelmed: true };
    const timer = setTimeout(resolve, seconds * 1000, tooSlow);
    measure()
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

function rotate<T>(items: T[], by: number): T[] {
  const first = by % items.length;
  return [...items.slice(first), ...items.slice(0, first)];
}

function slug(text: string): string {
  return text.toLowerCase().match(/\w+/g)!.join('-');
}
