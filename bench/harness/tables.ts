import Table from 'cli-table3';
import { type Metric, OURS } from './scenario.js';
import { median } from './statistics.js';
import { type CaseResult, type Entry, valuesOf, type Verdict, verdictsOf } from './verdicts.js';

/** A table's cells, the heading first. */
export type Rows = string[][];

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

function formatNumber(value: number | undefined): string {
  return Number.isFinite(value) ? threeDigits.format(value!) : 'n/a';
}

export function formatRatio(ratio: number | undefined): string {
  return Number.isFinite(ratio) ? `${formatNumber(ratio)}x` : 'n/a';
}

/** Each contestant's medians, with the lowest and highest round. */
export function figureRows({ metrics, entries }: CaseResult): Rows {
  return [
    ['Contestant', ...metrics.map(({ label }) => label), 'Rounds', 'Work'],
    ...entries.map((entry) => [
      entry.name,
      ...metrics.map((metric) => formatFigure(entry, metric)),
      String(entry.samples.length),
      describeWork(entry),
    ]),
  ];
}

/** What the contestants noted in their last round. */
export function notesOf({ entries }: CaseResult): string[] {
  return entries.flatMap(({ name, samples }) => {
    const note = samples.at(-1)?.note;
    return note ? [`${name}: ${note}`] : [];
  });
}

export function verdictRows(cases: readonly CaseResult[]): Rows {
  return [
    ['Case', 'Measure', 'Ours', 'Best peer', 'Ratio', 'Target', 'Met'],
    ...cases.flatMap((result) =>
      verdictsOf(result).map((verdict) => [result.name, ...verdictCells(verdict)]),
    ),
  ];
}

export function toTerminal([head, ...body]: Rows): string {
  const table = new Table({ head: head!, style: { head: [], border: [], compact: true } });
  table.push(...body);
  return table.toString();
}

export function toMarkdown([head, ...body]: Rows): string {
  const line = (cells: string[]) =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;
  return [head!, head!.map(() => '---'), ...body].map(line).join('\n');
}

export function formatFigure(entry: Entry, metric: Metric): string {
  const values = valuesOf(entry, metric);
  const middle = formatNumber(median(values));
  if (values.length < 2) return middle;
  const [lowest, highest] = [Math.min(...values), Math.max(...values)].map(formatNumber);
  return lowest === highest ? middle : `${middle} (${lowest} to ${highest})`;
}

function describeWork({ samples, error }: Entry): string {
  if (error) return `failed: ${error.split('\n')[0]!.slice(0, 80)}`;
  const faulty = samples.filter(({ faults }) => faults?.length);
  if (faulty.length === 0) return 'done';
  return [`faults in ${faulty.length} of ${samples.length}, last:`, ...faulty.at(-1)!.faults!].join(
    '\n',
  );
}

function verdictCells(verdict: Verdict): string[] {
  const { metric, ours, peer, absentPeers, ratio, target, isMet } = verdict;
  const absence = absentPeers ? `; ${absentPeers} gave no figure` : '';
  const bound = metric.better === 'higher' ? 'at least' : 'at most';
  return [
    metric.label,
    formatNumber(ours?.median) + (ours && ours.entry.name !== OURS ? ` (${ours.entry.name})` : ''),
    peer ? `${formatNumber(peer.median)} (${peer.entry.name}${absence})` : '',
    target ? formatRatio(ratio) : '',
    target ? formatRatio(target.ratio) : `${bound} ${formatNumber(metric.limit)}`,
    isMet ? 'yes' : target && !peer ? 'n/a' : 'NO',
  ];
}
