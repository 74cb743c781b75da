import { join } from 'node:path';
import { compilePrograms } from './processes.js';
import { type BenchRedis, startBenchRedis } from './redis.js';
import { describeEnvironment, saveResult } from './results.js';
import { runCase } from './rounds.js';
import type { Scenario } from './scenario.js';
import { figureRows, notesOf, toTerminal, verdictRows } from './tables.js';
import { type CaseResult, didTheWork } from './verdicts.js';

export interface RunOptions {
  readonly isQuick: boolean;
  /** Keeps the cases whose name contains this. */
  readonly caseFilter: string;
  readonly resultsFile: string | undefined;
  readonly profileDirectory: string | undefined;
}

/** Resolves to whether the run is sound: no process failed, and our side did all of its work. */
export async function runScenarios(scenarios: Scenario[], options: RunOptions): Promise<boolean> {
  await compilePrograms();
  const redis = await startBenchRedis();
  const results: CaseResult[] = [];
  try {
    for (const scenario of scenarios) {
      const { name, title, method } = scenario;
      const environment = describeEnvironment(redis.version);
      const startedAt = performance.now();
      console.log(`\n${title} (${name})\n${method}`);
      const cases = await runCases(scenario, redis, options);
      const seconds = Math.round((performance.now() - startedAt) / 1000);
      console.log(`\n${toTerminal(verdictRows(cases))}\n${name} took ${seconds} s.`);
      if (options.resultsFile) {
        saveResult(options.resultsFile, name, { title, method, environment, cases });
      }
      results.push(...cases);
    }
  } finally {
    await redis.stop();
  }
  const entries = results.flatMap((result) => result.entries);
  return entries.length > 0 && entries.every((one) => (one.isOurs ? didTheWork(one) : !one.error));
}

async function runCases(scenario: Scenario, redis: BenchRedis, options: RunOptions) {
  const { isQuick, caseFilter, profileDirectory } = options;
  const profiles = profileDirectory && join(profileDirectory, scenario.name);
  const cleanUps: (() => unknown)[] = [];
  const cases = scenario.cases({
    redis,
    size: (full, quick) => (isQuick ? quick : full),
    defer: (cleanUp) => cleanUps.push(cleanUp),
  });

  const results: CaseResult[] = [];
  try {
    for (const one of cases.filter(({ name }) => name.includes(caseFilter))) {
      const result = await runCase(isQuick ? { ...one, rounds: 1 } : one, redis, profiles);
      print(result);
      results.push(result);
    }
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
  return results;
}

function print(result: CaseResult): void {
  console.log(['', result.name, toTerminal(figureRows(result)), ...notesOf(result)].join('\n'));
  for (const { name, error } of result.entries) if (error) console.error(`${name}: ${error}`);
}
