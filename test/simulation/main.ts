import { program } from 'commander';
import { loadLibrary } from './library.js';
import { describeFailure, simulate } from './simulate.js';

const options = program
  .name('npm run test:simulation --')
  .description('Runs simulated replicas under random faults, and checks what they recorded.')
  .option('--seed <number>', 'the first seed', wholeNumber, 1)
  .option('--occurrences <number>', 'how many to reach', wholeNumber, 1_000_000)
  .option('--stored', 'add stored schedules, which are edited and deleted as they run')
  .option('--trace', 'run the first seed alone, and print all that happens in it')
  .parse()
  .opts<{ seed: number; occurrences: number; stored?: true; trace?: true }>();

function wholeNumber(text: string) {
  return /^\d+$/.test(text) ? Number(text) : program.error(`"${text}" is not a whole number.`);
}

const trace =
  options.trace && ((at: number, pid: number, text: string) => console.log(at, `pid ${pid}`, text));
const library = await loadLibrary();
const story = { trace, options: { storesSchedules: options.stored } };
const totals: Record<string, number> = { seeds: 0, 'seeds that failed': 0 };
let { seed } = options;
// Ctrl-C ends the run after the seed that is under way, with the figures so far.
let isInterrupted = false;
process.on('SIGINT', () => (isInterrupted = true));
do {
  const outcome = await simulate(library, seed, story);
  const failure = describeFailure(seed++, outcome);
  if (failure) console.log(failure);
  const figures = { ...outcome.figures, seeds: 1, 'seeds that failed': failure ? 1 : 0 };
  for (const [name, value] of Object.entries(figures)) totals[name] = (totals[name] ?? 0) + value;
} while (!trace && !isInterrupted && totals.occurrences < options.occurrences);

for (const name of Object.keys(totals).sort()) {
  if (totals[name] > 0) console.log(`  ${name}: ${totals[name]}`);
}
const verdict = totals['seeds that failed'] > 0 ? 'FAIL' : 'pass';
console.log(
  `${verdict}: seeds ${options.seed} to ${seed - 1}, in ${Math.round(process.uptime())} s`,
);
process.exitCode = verdict === 'pass' ? 0 : 1;
