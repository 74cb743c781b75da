import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { drawChart } from './chart.js';
import { headlineTable } from './headlines.js';
import { ROOT } from './paths.js';
import { OURS, type Scenario } from './scenario.js';
import { formatFigure, formatRatio, type Rows, toMarkdown } from './tables.js';
import { type CaseResult, type Verdict, verdictsOf } from './verdicts.js';

const PAGE = join(ROOT, 'docs/internals/benchmark.md');
const README = join(ROOT, 'README.md');
const CHART = join(ROOT, 'docs/images/performance.svg');
const LAST_HEADING = '## Known limits';
const RATIO_HEAD = ['Case', 'Measure', 'Ours', 'Best peer', 'Peer', 'Ratio'];

/** One published row that sets us beside a peer. */
export interface Comparison {
  readonly caseName: string;
  readonly measure: string;
  readonly peer: string;
  readonly ratio: number;
}

/** Scenarios that the page does not have yet come last. */
export function inPageOrder(scenarios: Scenario[]): Scenario[] {
  const page = readPage();
  const placeOf = ({ name }: Scenario) => blockOf(name, page)?.index ?? page.length;
  return [...scenarios].sort((a, b) => placeOf(a) - placeOf(b));
}

/** What docs/internals/benchmark.md says of a scenario. The page is the only record of published figures. */
export function publishedComparisons(name: string, page = readPage()): Comparison[] {
  const tables = (blockOf(name, page)?.[2] ?? '').trim().split('\n\n').map(rowsOf);
  const rows = tables.find(([head]) => head!.join() === RATIO_HEAD.join())?.slice(2) ?? [];
  return rows.map(([caseName, measure, , , peer, ratio]) => ({
    caseName: caseName!,
    measure: measure!,
    peer: peer!,
    ratio: numberIn(ratio!),
  }));
}

/** Rewrites one scenario's tables. The chart and the README follow from the page's ratios. */
export async function publish(scenario: Scenario, cases: CaseResult[], all: Scenario[]) {
  const tables = scenario.tables.map((kind) =>
    kind === 'ratios' ? ratioTable(cases) : figureTable(scenario, cases),
  );
  await rewriteBlock(PAGE, withSectionFor(scenario, readPage()), scenario.name, tables);
  const sections = all.map(({ title, name }) => ({ title, rows: publishedComparisons(name) }));
  writeFileSync(CHART, drawChart(sections));
  const readme = readFileSync(README, 'utf8');
  await rewriteBlock(README, readme, 'figures', [headlineTable(publishedComparisons)]);
}

/** Leaves the file alone if it has no such block. */
async function rewriteBlock(file: string, text: string, name: string, paragraphs: string[]) {
  const [block, opening, , closing] = blockOf(name, text) ?? [];
  if (!block) return;
  const rewritten = text.replace(block, () => [opening, ...paragraphs, closing].join('\n\n'));
  writeFileSync(file, await format(rewritten, { ...(await resolveConfig(file)), filepath: file }));
}

function ratioTable(cases: CaseResult[]): string {
  const rows = cases.flatMap((result) =>
    verdictsOf(result)
      .filter(({ target }) => target)
      .map((verdict) => ratioRow(result.name, verdict)),
  );
  return toMarkdown([RATIO_HEAD, ...rows]);
}

function ratioRow(caseName: string, { metric, ours, peer, ratio }: Verdict): string[] {
  if (!ours || !peer) throw new Error(`"${caseName}" lacks a figure for "${metric.label}".`);
  const figures = [ours, peer].map(({ entry }) => formatFigure(entry, metric));
  return [caseName, metric.label, ...figures, peer.entry.name, formatRatio(ratio)];
}

/** Without ratios there are no peers, and every contestant is a setting of ours. */
function figureTable({ tables }: Scenario, cases: CaseResult[]): string {
  const { metrics } = cases[0]!;
  const rows = cases.flatMap(({ name, entries }) =>
    entries
      .filter(({ isOurs }) => isOurs || !tables.includes('ratios'))
      .map((entry) => [
        labelOf(cases.length > 1 || entry.name === OURS ? name : undefined, entry.name),
        ...metrics.map((metric) => formatFigure(entry, metric)),
      ]),
  );
  const notes = cases.flatMap(({ entries }) => entries[0]!.samples.at(-1)?.note ?? []);
  const table = toMarkdown([['Case', ...metrics.map(({ label }) => label)], ...rows]);
  return [table, ...notes].join('\n\n');
}

function labelOf(caseName: string | undefined, contestant: string): string {
  return [caseName, contestant].filter((part) => part && part !== OURS).join(': ');
}

function blockOf(name: string, page: string): RegExpExecArray | null {
  return new RegExp(`(<!-- ${name} -->)(.*?)(<!-- /${name} -->)`, 's').exec(page);
}

function withSectionFor({ name, title, method }: Scenario, page: string): string {
  if (blockOf(name, page)) return page;
  const section = [`## ${title}`, method, `<!-- ${name} -->`, `<!-- /${name} -->`];
  return page.replace(LAST_HEADING, () => [...section, LAST_HEADING].join('\n\n'));
}

function rowsOf(table: string): Rows {
  const cellsOf = (line: string) => line.split('|').map((cell) => cell.trim());
  return table.split('\n').map((line) => cellsOf(line).slice(1, -1));
}

function numberIn(cell: string): number {
  return Number.parseFloat(cell.replaceAll(',', ''));
}

function readPage(): string {
  return readFileSync(PAGE, 'utf8');
}
