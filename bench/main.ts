import { join } from 'node:path';
import { Argument, program } from 'commander';
import { ROOT, SCRATCH } from './harness/paths.js';
import { report } from './harness/report.js';
import { loadResults } from './harness/results.js';
import { runScenarios } from './harness/run.js';
import { SCENARIOS } from './scenarios/index.js';

const names = SCENARIOS.map(({ name }) => name);

program
  .name('npm run bench --')
  .description('Times the built package beside its peers.')
  .addArgument(new Argument('[scenario...]', 'all of them by default').choices(names))
  .option('--quick', 'a smoke run: one short round of small inputs, saved apart from real results')
  .option('--case <text>', 'only the cases whose name contains the text; saves nothing')
  .option('--profile', 'write CPU profiles to .tmp/bench/profiles; saves nothing')
  .option('--report', 'run nothing: print the saved results as Markdown and draw their chart')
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
  const isPartial = options.quick || program.args.length > 0;
  report(results, join(isPartial ? SCRATCH : join(ROOT, 'docs/images'), 'performance.svg'));
}

async function run() {
  // Exiting, unlike dying of the signal, takes the servers along.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

  const isSound = await runScenarios(
    SCENARIOS.filter(({ name }) => isChosen(name)),
    {
      isQuick: options.quick ?? false,
      caseFilter: options.case ?? '',
      resultsFile: options.case || options.profile ? undefined : resultsFile,
      profileDirectory: options.profile && join(SCRATCH, 'profiles'),
    },
  );
  if (!isSound) program.error('No case ran, a process failed, or our side left work undone.');
}
