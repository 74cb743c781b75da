import { join } from 'node:path';
import { Argument, program } from 'commander';
import { SCRATCH } from './harness/paths.js';
import { runScenarios } from './harness/run.js';
import { SCENARIOS } from './scenarios/index.js';

program
  .name('npm run bench --')
  .description('Times the built package beside its peers.')
  .addArgument(
    new Argument('[scenario...]', 'all of them by default').choices(
      SCENARIOS.map(({ name }) => name),
    ),
  )
  .option('--quick', 'a smoke run: one short round of small inputs, saved apart from real results')
  .option('--case <text>', 'only the cases whose name contains the text; saves nothing')
  .option('--profile', 'write CPU profiles to .tmp/bench/profiles; saves nothing')
  .parse();

const { quick = false, case: caseFilter = '', profile = false } = program.opts();
const resultsFile = join(SCRATCH, quick ? 'results-quick.json' : 'results.json');
const chosen = SCENARIOS.filter(
  ({ name }) => program.args.length === 0 || program.args.includes(name),
);

// Exiting, unlike dying of the signal, takes the servers along.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

const isSound = await runScenarios(chosen, {
  isQuick: quick,
  caseFilter,
  resultsFile: caseFilter || profile ? undefined : resultsFile,
  profileDirectory: profile ? join(SCRATCH, 'profiles') : undefined,
});
if (!isSound) program.error('No case ran, a process failed, or our side left work undone.');
