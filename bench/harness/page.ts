import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { drawChart } from './chart.js';
import { ROOT } from './paths.js';
import { OURS, type Scenario } from './scenario.js';
import { formatFigure, formatRatio, type Rows, toMarkdown } from './tables.js';
import { type CaseResult, ratioOf, type Verdict, verdictsOf } from './verdicts.js';

const PAGE = join(ROOT, 'docs/performance.md');
const CHART = join(ROOT, 'docs/images/performance.svg');
const LAST_HEADING = '## Known limits';
const RATIO_HEAD = ['Case', 'Measure', 'Ours', 'Best peer', 'Peer', 'Ratio'];
const KEPT_PEERS = "A peer's figure with a † is from an earlier run on the same machine.";

/** One published row that sets us beside a peer. */
export interface Comparison {
  readonly caseName: string;
  readonly measure: string;
  readonly peerFigure: string;
  readonly peer: string;
  readonly ratio: number;
}

/** Scenarios that the page does not have yet come last. */
export function inPageOrder(scenarios: Scenario[]): Scenario[] {
  const page = readPage();
  const placeOf = ({ name }: Scenario) => blockOf(name, page)?.index ?? page.length;
  return [...scenarios].sort((a, b) => placeOf(a) - placeOf(b));
}

/** What docs/performance.md says of a scenario. The page is the only record of published figures. */
export function publishedComparisons({ name }: Scenario, page = readPage()): Comparison[] {
  const tables = (blockOf(name, page)?.[2] ?? '').trim().split('\n\n').map(rowsOf);
  const rows = tables.find(([head]) => head!.join() === RATIO_HEAD.join())?.slice(2) ?? [];
  return rows.map(([caseName, measure, , peerFigure, peer, ratio]) => ({
    caseName: caseName!,
    measure: measure!,
    peerFigure: peerFigure!,
    peer: peer!,
    ratio: numberIn(ratio!),
  }));
}

/** Rewrites one scenario's tables, and draws the chart from the ratios of `all` on the page. */
export async function publish(scenario: Scenario, cases: CaseResult[], all: Scenario[]) {
  const options = { ...(await resolveConfig(PAGE)), filepath: PAGE };
  const before = withSectionFor(scenario, readPage());
  const tables = scenario.tables.map((kind) =>
    kind === 'ratios' ? ratioTable(scenario, cases) : figureTable(scenario, cases),
  );
  const [block, opening, , closing] = blockOf(scenario.name, before)!;
  const page = before.replace(block, () => [opening, ...tables, closing].join('\n\n'));
  writeFileSync(PAGE, await format(page, options));
  const sections = all.map((one) => ({ title: one.title, rows: publishedComparisons(one, page) }));
  writeFileSync(CHART, drawChart(sections));
}

function ratioTable(scenario: Scenario, cases: CaseResult[]): string {
  const earlier = publishedComparisons(scenario);
  const rows = cases.flatMap((result) =>
    verdictsOf(result)
      .filter(({ target }) => target)
      .map((verdict) => ratioRow(result, verdict, earlier)),
  );
  const table = toMarkdown([RATIO_HEAD, ...rows]);
  return table.includes('†') ? `${table}\n\n${KEPT_PEERS}` : table;
}

function ratioRow({ name, entries }: CaseResult, verdict: Verdict, earlier: Comparison[]) {
  const { metric, ours, peer, target, ratio } = verdict;
  const start = [name, metric.label, formatFigure(ours!.entry, metric)];
  if (peer)
    return [...start, formatFigure(peer.entry, metric), peer.entry.name, formatRatio(ratio)];

  const kept = earlier.find(
    ({ caseName, measure, peer }) =>
      caseName === name && measure === metric.label && peer === (target!.against ?? peer),
  );
  if (!kept || entries.some(({ isOurs }) => !isOurs)) {
    throw new Error(`No peer gave a figure for "${metric.label}" in "${name}".`);
  }
  const keptRatio = ratioOf(metric, ours!.median, numberIn(kept.peerFigure));
  return [...start, kept.peerFigure.replace(/( †)?$/, ' †'), kept.peer, formatRatio(keptRatio)];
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
