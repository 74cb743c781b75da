import { join } from 'node:path';
import { profileInto, stopPrograms } from './processes.js';
import type { BenchRedis } from './redis.js';
import type { Case, Measure } from './scenario.js';
import { type CaseResult, type Entry, isOutclassed } from './verdicts.js';

interface Runner {
  readonly entry: Entry;
  readonly prepare: () => Promise<Measure>;
  measure?: Measure;
}

/** Warms up every contestant, then lets them take turns, a different one first in each round. */
export async function runCase(
  { name, rounds, metrics, contestants }: Case,
  redis: BenchRedis,
  profiles?: string,
): Promise<CaseResult> {
  let runners = contestants.map(({ name, isOurs = false, prepare }): Runner => ({
    entry: { name, isOurs, samples: [] },
    prepare,
  }));
  const result = { name, metrics, entries: runners.map(({ entry }) => entry) };

  async function step(entry: Entry, work: () => Promise<unknown>) {
    if (entry.error) return;
    if (profiles) profileInto(join(profiles, slug(name), slug(entry.name)));
    await redis.empty();
    await work().catch((error: Error) => (entry.error = error.message));
  }

  try {
    for (const runner of runners) {
      await step(runner.entry, async () => (runner.measure = await runner.prepare()));
    }
    for (let round = 0; round < rounds; round++) {
      for (const { entry, measure } of rotate(runners, round)) {
        await step(entry, async () => entry.samples.push(await measure!()));
      }
      runners = runners.filter(({ entry }) => !isOutclassed(entry, result));
    }
    return result;
  } finally {
    await stopPrograms();
  }
}

function rotate<T>(items: T[], by: number): T[] {
  const first = by % items.length;
  return [...items.slice(first), ...items.slice(0, first)];
}

function slug(text: string): string {
  return text.toLowerCase().match(/\w+/g)!.join('-');
}
