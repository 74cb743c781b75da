import type { Comparison } from './page.js';
import { type Rows, toMarkdown } from './tables.js';

type Headline = [work: string, scenario: string, cases: RegExp, measure: string];

const HEADLINES: Headline[] = [
  ['Lock and release on Redis, many callers', 'locks', /callers/, 'Per second'],
  ['The same with one caller', 'locks', /^1 caller/, 'Per second'],
  ['Lock and release on Postgres', 'stores', /^Postgres/, 'Per second'],
  ['CPU per run, at 1,000 and 10,000 tasks a second', 'tasks', /./, 'CPU µs/run'],
  ['Setting and running stored schedules on Redis', 'stored', /Redis$/, 'Per second'],
  ['Next-run computation with a zone', 'next-run', /./, 'Per second'],
  ['Unique and debounced dispatch on hot ids', 'dispatch', /64 callers, 10 ids/, 'Per second'],
  ['The same on distinct ids', 'dispatch', /^(unique|debounce), (?!.*10 ids)/, 'Per second'],
  ['Debounced and non-overlapping jobs', 'processing', /^(debounce|no-overlap)/, 'Per second'],
  ['Ordered jobs on Redis', 'ordered', /^(?!.*(Postgres|from Redis))/, 'Per second'],
  ['The same, 2 ms from Redis', 'ordered', /from Redis/, 'Per second'],
  ['CPU for each job under a rate', 'rates', /./, 'CPU µs each'],
  ['Jobs dispatched in a transaction', 'outbox', /^16/, 'Per second'],
];

const twoDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });

/** The README's table: for each kind of work, the lowest and highest published ratio. */
export function headlineTable(comparisonsOf: (scenario: string) => Comparison[]): string {
  const rows: Rows = HEADLINES.flatMap(([work, scenario, cases, measure]) => {
    const ratios = comparisonsOf(scenario)
      .filter((row) => cases.test(row.caseName) && row.measure === measure)
      .map(({ ratio }) => ratio);
    return ratios.length === 0 ? [] : [[work, rangeOf(ratios)]];
  });
  return toMarkdown([['Work', 'Ratio'], ...rows]);
}

function rangeOf(ratios: number[]): string {
  const ends = [Math.min(...ratios), Math.max(...ratios)].map((end) => `${twoDigits.format(end)}x`);
  return [...new Set(ends)].join(' to ');
}
