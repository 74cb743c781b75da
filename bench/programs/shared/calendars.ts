import { type Random, seededRandom } from './random.js';

export interface Pattern {
  readonly cron: string;
  readonly timezone: string;
}

export interface Question {
  /** An index into the patterns. */
  readonly pattern: number;
  readonly from: Date;
}

const QUESTIONS = 20_000;
const FIRST_DAY = Date.UTC(2030, 0, 1);
const SECONDS_IN_TWO_YEARS = 2 * 365 * 86_400;

/** One everyday pattern, or else that many drawn from the syntax that all contestants share. */
export function patternsOf(count: number): Pattern[] {
  if (count === 1) return [{ cron: '30 9 * * 1-5', timezone: 'Europe/Berlin' }];
  const random = seededRandom('patterns');
  const zones = Intl.supportedValuesOf('timeZone');
  return Array.from({ length: count }, () => ({
    cron: drawCron(random),
    timezone: random.pick(zones),
  }));
}

/** Each pattern in turn, from instants scattered over two years. */
export function questionsOf(patternCount: number): Question[] {
  const random = seededRandom('questions');
  return Array.from({ length: QUESTIONS }, (_, index) => ({
    pattern: index % patternCount,
    from: new Date(FIRST_DAY + random.below(SECONDS_IN_TWO_YEARS) * 1000),
  }));
}

function drawCron(random: Random): string {
  function field(lowest: number, highest: number) {
    const first = random.between(lowest, highest - 1);
    const second = random.between(first + 1, highest);
    const step = random.between(2, Math.floor(highest / 2));
    return random.pick(['*', `${first}`, `${first},${second}`, `${first}-${second}`, `*/${step}`]);
  }
  const days = random.pick([
    '* * *',
    `${field(1, 28)} * *`,
    `* * ${field(0, 6)}`,
    `1 ${field(1, 12)} *`,
  ]);
  return `${field(0, 59)} ${field(0, 23)} ${days}`;
}
