import { join } from 'node:path';
import { publishedComparisons } from './page.js';
import { compilePrograms } from './processes.js';
import { type BenchRedis, startBenchRedis } from './redis.js';
import { describeEnvironment, type ScenarioResult } from './results.js';
import { runCase } from './rounds.js';
import { type Bench, type Case, PIPELINED, type Scenario } from './scenario.js';
import { figureRows, notesOf, toTerminal, verdictRows } from './tables.js';
import { type CaseResult, isSound } from './verdicts.js';

export interface RunOptions {
  readonly isQuick: boolean;
  /** Otherwise only the peers that the published page names as the best take part. */
  readonly hasAllPeers: boolean;
  /** Keeps the cases whose name contains this. */
  readonly caseFilter: string;
  readonly profileDirectory: string | undefined;
  onResult(scenario: Scenario, result: ScenarioResult): Promise<void>;
}

/**
 * Resolves to the names of the scenarios that failed: no case ran, a process or server failed, or
 * our side left work undone. The others go on regardless.
 */
export async function runScenarios(scenarios: Scenario[], options: RunOptions): Promise<string[]> {
  await compilePrograms();
  const failed: string[] = [];
  const measured: CaseResult[] = [];

  async function runAndKeep(scenario: Scenario) {
    try {
      const result = await runScenario(scenario, options);
      print(result);
      measured.push(...result.cases);
      await options.onResult(scenario, result);
      if (!result.cases.every(isSound)) failed.push(scenario.name);
    } catch (error) {
      console.error(`${scenario.name} failed:`, error);
      failed.push(scenario.name);
    }
  }

  for (const group of groupsOf(scenarios)) {
    const startedAt = performance.now();
    const names = group.map(({ name }) => name).join(', ');
    console.log(`\nMeasuring ${names}.`);
    await Promise.all(group.map(runAndKeep));
    console.log(`${names} took ${Math.round((performance.now() - startedAt) / 1000)} s.`);
  }
  if (scenarios.length > 1) console.log(`\nAll verdicts\n${toTerminal(verdictRows(measured))}`);
  return measured.length === 0 ? scenarios.map(({ name }) => name) : failed;
}

function groupsOf(scenarios: Scenario[]): Scenario[][] {
  const groupOf = ({ group, name }: Scenario) => group ?? name;
  const names = [...new Set(scenarios.map(groupOf))];
  return names.map((name) => scenarios.filter((scenario) => groupOf(scenario) === name));
}

function runScenario(scenario: Scenario, options: RunOptions): Promise<ScenarioResult> {
  const { title, method } = scenario;
  const isChosen = ({ name }: Case) => name.includes(options.caseFilter);
  const runAlone = ({ name }: Case) =>
    withBench(options, (bench) => {
      const own = scenario.cases(bench).find((one) => one.name === name)!;
      return measure(scenario, own, bench.redis, options);
    });

  return withBench(options, async (bench) => {
    const environment = describeEnvironment(bench.redis.version);
    const chosen = scenario.cases(bench).filter(isChosen);
    const cases: CaseResult[] = [];
    if (scenario.group) cases.push(...(await Promise.all(chosen.map(runAlone))));
    else for (const one of chosen) cases.push(await measure(scenario, one, bench.redis, options));
    return { title, method, environment, cases };
  });
}

/** Gives `work` a Redis of its own, and cleans up after it. */
async function withBench<T>({ isQuick }: RunOptions, work: (bench: Bench) => Promise<T>) {
  const redis = await startBenchRedis();
  const cleanUps: (() => unknown)[] = [];
  try {
    return await work({
      redis,
      size: (full, quick) => (isQuick ? quick : full),
      defer: (cleanUp) => cleanUps.push(cleanUp),
    });
  } finally {
    for (const cleanUp of [...cleanUps, redis.stop]) await cleanUp();
  }
}

function measure(scenario: Scenario, one: Case, redis: BenchRedis, options: RunOptions) {
  const { isQuick, hasAllPeers, profileDirectory } = options;
  const contestants = hasAllPeers ? one.contestants : withBestPeers(scenario, one);
  const profiles = profileDirectory && join(profileDirectory, scenario.name);
  return runCase({ ...one, contestants, rounds: isQuick ? 1 : one.rounds }, redis, profiles);
}

function withBestPeers(scenario: Scenario, { name, contestants }: Case) {
  const best = publishedComparisons(scenario.name)
    .filter(({ caseName }) => caseName === name)
    .map(({ peer }) => peer);
  if (best.length === 0) return contestants;
  // Where both sides can pipeline, ours does so only if that helped the peer.
  const triesPipelining = best.some((peer) => peer.endsWith(PIPELINED));
  return contestants.filter(({ name, isOurs }) =>
    isOurs ? triesPipelining || !name.endsWith(PIPELINED) : best.includes(name),
  );
}

function print({ title, method, cases }: ScenarioResult): void {
  console.log(`\n${title}\n${method}`);
  for (const result of cases) {
    console.log(['', result.name, toTerminal(figureRows(result)), ...notesOf(result)].join('\n'));
    for (const { name, error } of result.entries) if (error) console.error(`${name}: ${error}`);
  }
  console.log(`\n${toTerminal(verdictRows(cases))}`);
}
