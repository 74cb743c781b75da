import { startProgram } from '../harness/processes.js';
import { type Bench, type Case, OURS, type Scenario } from '../harness/scenario.js';
import type { NextRunOptions, NextRunProgram } from '../programs/next-run.js';
import { CALCULATORS } from '../programs/shared/calculators.js';
import { patternsOf, questionsOf } from '../programs/shared/calendars.js';
import { CPU_EACH, RATE, THROUGHPUT_ROUNDS, warmedUp } from './shared/throughput.js';

type Library = NextRunOptions['library'];

const PEERS: Library[] = ['croner', 'cron', 'cron-parser'];
const DAY_MS = 86_400_000;

export const nextRun: Scenario = {
  name: 'next-run',
  title: 'Next-run computation with a zone',
  method:
    'Patterns are parsed beforehand, and asked about from instants scattered over two years. ' +
    'Answers are checked against another library, except near a change of the clocks, where ' +
    'the libraries differ by design.',
  tables: ['ratios'],
  cases(bench) {
    const drawn = bench.size(500, 40);
    return [
      nextRunCase(bench, 'one everyday pattern, 50 runs in a row', 1, 50),
      nextRunCase(bench, `${drawn} drawn patterns and zones, 10 runs in a row`, drawn, 10),
      nextRunCase(bench, `${drawn} drawn patterns and zones, 1 run`, drawn, 1),
    ];
  },
};

function nextRunCase(bench: Bench, name: string, patterns: number, count: number): Case {
  const prepare = (library: Library) => async () => {
    const program = await startProgram<NextRunProgram>('next-run', { library, patterns, count });
    const answers = await program.answer(Math.max(patterns, 40));
    const disputed = await countDisputed(library, patterns, answers);
    return warmedUp(bench, async (ms) => {
      const { unanswered, ...timed } = await program.compute(ms);
      const mistakes = { 'disputed answers': disputed, 'unanswered questions': unanswered };
      return { ...timed, mistakes };
    });
  };
  return {
    name,
    rounds: THROUGHPUT_ROUNDS,
    metrics: [{ ...RATE, targets: [{ ratio: 5 }] }, CPU_EACH],
    contestants: [
      { name: OURS, isOurs: true, prepare: prepare('ours') },
      ...PEERS.map((peer) => ({ name: peer, prepare: prepare(peer) })),
    ],
  };
}

async function countDisputed(library: Library, patternCount: number, answers: Date[]) {
  const patterns = patternsOf(patternCount);
  const questions = questionsOf(patternCount);
  const referee = await CALCULATORS[library === 'croner' ? 'cron-parser' : 'croner'](patterns);
  return answers.filter((answer, index) => {
    const { pattern, from } = questions[index]!;
    const expected = referee(pattern, from, 1)[0]!;
    if (answer.getTime() === expected.getTime()) return false;
    return ![answer, expected].some((at) => isNearClockChange(at, patterns[pattern]!.timezone));
  }).length;
}

function isNearClockChange(at: Date, timeZone: string): boolean {
  const clock = new Intl.DateTimeFormat('en', { timeZone, timeStyle: 'short' });
  return clock.format(at.getTime() - DAY_MS) !== clock.format(at.getTime() + DAY_MS);
}
