import { rm } from 'node:fs/promises';
import { InvalidArgumentError, Option, program } from 'commander';
import { FAULT_KINDS } from './faults.js';
import { type Outcome, type RunOptions, runUnderFaults } from './run.js';
import { type ServerName, SERVERS } from './servers.js';
import { runUsualRecipe } from './usual-recipe.js';

const MOST_SHOWN = 10;

function wholeNumber(text: string) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const options = program
  .name('npm run test:faults --')
  .description('Runs real replicas under random faults, and checks what they recorded.')
  .addOption(
    new Option('--store <names...>', 'the servers to run on, one after the other')
      .choices(Object.keys(SERVERS))
      .default(['redis', 'postgres', 'distant-redis', 'capped-redis']),
  )
  .addOption(new Option('--only <kinds...>', 'the kinds of fault, if not all').choices(FAULT_KINDS))
  .option('--true-clocks', 'inflict no wrong clock, so that a stranded job shows')
  .option('--busy', 'leave out what a machine that is short of CPU would fail')
  .option('--seed <number>', 'decides the faults', wholeNumber, Date.now() % 100_000)
  .option('--occurrences <number>', 'how many to reach on each store', wholeNumber, 5000)
  .option('--faults <number>', 'how many to reach on each store', wholeNumber, 50)
  .option('--recipe', 'judge `cron` with a plain lock instead, for 20 ticks')
  .parse()
  .opts<
    Omit<RunOptions, 'server'> & {
      store: ServerName[];
      recipe?: true;
      trueClocks?: true;
      busy?: true;
    }
  >();

async function show({ figures, violations, directory }: Outcome) {
  for (const [name, value] of Object.entries(figures)) console.log(`  ${name}: ${value}`);
  for (const [name, found] of Object.entries(violations)) {
    console.log(found.length === 0 ? `  pass  ${name}` : `  FAIL  ${name} (${found.length})`);
    for (const violation of found.slice(0, MOST_SHOWN)) console.log(`          ${violation}`);
  }
  if (Object.values(violations).flat().length === 0) return rm(directory, { recursive: true });
  console.log(`  The history and the logs are in ${directory}`);
  process.exitCode = 1;
}

// Exiting runs the hooks that stop the servers, and the replicas follow their parent.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

if (options.recipe) {
  console.log('The usual recipe, under 300 ms of skew');
  await show(await runUsualRecipe(20));
} else {
  const { only: chosen = FAULT_KINDS, trueClocks, busy: isMachineBusy } = options;
  const only = chosen.filter((kind) => !trueClocks || kind !== 'clock-step');
  for (const server of options.store) {
    console.log(`${server}, seed ${options.seed}`);
    await show(await runUnderFaults({ ...options, server, only, isMachineBusy }));
  }
}
