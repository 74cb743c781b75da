import { CALCULATORS, type NextRuns } from './shared/calculators.js';
import { patternsOf, questionsOf } from './shared/calendars.js';
import { keepCalling } from './shared/meters.js';
import { serve } from './shared/serve.js';

export type NextRunProgram = typeof open;

export interface NextRunOptions {
  readonly library: keyof typeof CALCULATORS;
  readonly patterns: number;
  /** How many successive runs each question asks for. */
  readonly count: number;
}

async function open({ library, patterns, count }: NextRunOptions) {
  const nextRuns: NextRuns = await CALCULATORS[library](patternsOf(patterns));
  const questions = questionsOf(patterns);
  let asked = 0;

  function isAnswered({ pattern, from }: (typeof questions)[number]): boolean {
    try {
      return nextRuns(pattern, from, count).length === count;
    } catch {
      return false; // `cron` throws rather than look more than eight years ahead.
    }
  }

  return {
    /** The next run, for each of the first questions. */
    answer: (first: number) =>
      questions.slice(0, first).map(({ pattern, from }) => nextRuns(pattern, from, 1)[0]!),

    async compute(ms: number) {
      let unanswered = 0;
      const { calls, perSecond, cpuMicros } = await keepCalling({ callers: 1, ms }, () => {
        if (!isAnswered(questions[asked++ % questions.length]!)) unanswered++;
      });
      return { calls: calls * count, perSecond: perSecond * count, cpuMicros, unanswered };
    },
  };
}

serve(open);
