import { join } from 'node:path';
import { Argument, Option, program } from 'commander';
import { loadScenarios } from './harness/catalog.js';
import { inPageOrder, publish } from './harness/page.js';
import { SCRATCH } from './harness/paths.js';
import { report } from './harness/report.js';
import { loadResults, saveResult, type ScenarioResult } from './harness/results.js';
import { runScenarios } from './harness/run.js';
import type { Scenario } from './harness/scenario.js';
import { isSound } from './harness/verdicts.js';

const SCENARIOS = inPageOrder(await loadScenarios());
const names = SCENARIOS.map(({ name }) => name);

program
  .name('npm run bench --')
  .description('Times the built package beside its peers.')
  .addArgument(new Argument('[scenario...]', 'all of them by default').choices(names))
  .option('--quick', 'a smoke run: one short round of small inputs, saved apart from real results')
  .option('--case <text>', 'only the cases whose name contains the text; saves nothing')
  .option('--profile', 'write CPU profiles to .tmp/bench/profiles; saves nothing')
  .option(
    '--all-peers',
    'also the peers that docs/internals/benchmark.md does not name as the best',
  )
  .addOption(
    new Option(
      '--publish',
      "rewrite docs/internals/benchmark.md, its chart and the README's figures",
    ).conflicts(['quick', 'case', 'profile', 'report']),
  )
  .option('--report', "run nothing: print every contestant's saved figures as Markdown")
  .addHelpText('after', '\nBENCH_SEED draws other inputs. BENCH_SOAK_SECONDS lengthens the soak.')
  .parse();

const options = program.opts();
const isChosen = (name: string) => program.args.length === 0 || program.args.includes(name);
const resultsFile = join(SCRATCH, options.quick ? 'results-quick.json' : 'results.json');

if (options.report) printReport();
else await run();

function printReport() {
  const saved = loadResults(resultsFile);
  const results = names.filter(isChosen).flatMap((name) => saved[name] ?? []);
  if (results.length === 0) program.error(`There are no such results in ${resultsFile} yet.`);
  const missing = names.filter((name) => isChosen(name) && !saved[name]);
  if (missing.length > 0) console.error(`Not measured yet: ${missing.join(', ')}.`);
  console.log(report(results));
}

async function run() {
  // Exiting, unlike dying of the signal, takes the servers along.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
  // Published figures share their inputs, whichever run they come from.
  if (options.publish) process.env.BENCH_SEED = 'published';

  const failed = await runScenarios(
    SCENARIOS.filter(({ name }) => isChosen(name)),
    {
      isQuick: options.quick ?? false,
      hasAllPeers: options.allPeers ?? false,
      caseFilter: options.case ?? '',
      profileDirectory: options.profile && join(SCRATCH, 'profiles'),
      onResult: keep,
    },
  );
  if (failed.length > 0) program.error(`These failed or left work undone: ${failed.join(' ')}`);
}

async function keep(scenario: Scenario, result: ScenarioResult) {
  if (options.case || options.profile) return;
  saveResult(resultsFile, scenario.name, result);
  if (!options.publish) return;
  const sound = result.cases.filter(isSound);
  if (sound.length > 0) await publish(scenario, sound, SCENARIOS);
  if (sound.length === result.cases.length) return;
  console.error(`Of ${scenario.name}, the cases that left work undone were not published.`);
}
