import type { ScenarioResult } from './results.js';
import { formatRatio } from './tables.js';
import { type Verdict, verdictsOf } from './verdicts.js';

const WIDTH = 960;
const MARGIN = 20;
const ROW = 20;
const TOP = 104;
const PLOT = { left: 410, right: 780 };
/** The scale is logarithmic, so that half and double are equally long. Longer bars are cut off. */
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64];

const OUTCOMES = {
  met: 'Target met',
  short: 'Ahead, target not met',
  behind: 'Behind, target not met',
};

// The chart has a background of its own, so it stays legible if the page's theme is not the system's.
const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d1d9e0;
    --met: #0969da; --short: #bf8700; --behind: #cf222e; }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grid: #3d444d;
      --met: #4493f8; --short: #d29922; --behind: #f85149; }
  }
  text { font: 12px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central; }
  .title { font-size: 16px; font-weight: 600; }
  .heading { font-weight: 600; }
  .faint { fill: var(--faint); }
  .paper { fill: var(--paper); stroke: var(--grid); }
  .grid { stroke: var(--grid); }
  .parity { stroke: var(--faint); }
  .target { stroke: var(--ink); stroke-width: 2.5; }
  .met { fill: var(--met); }
  .short { fill: var(--short); }
  .behind { fill: var(--behind); }`;

/** Draws one line of the chart around the height `y`. */
type Line = (y: number) => string[];

/** A bar for every ratio that has a target. */
export function drawChart(results: ScenarioResult[]): string {
  const lines = results.flatMap(linesOf);
  const height = TOP + lines.length * ROW + MARGIN;
  const title = 'How many times better than the best peer';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    rect('paper', 0.5, 0.5, WIDTH - 1, height - 1),
    text(title, MARGIN, 28, 'title'),
    ...legend(56),
    ...axis(TOP - ROW, height - MARGIN),
    ...lines.flatMap((line, index) => line(TOP + index * ROW)),
    '</svg>\n',
  ].join('\n');
}

function linesOf({ title, cases }: ScenarioResult): Line[] {
  const bars = cases.flatMap((result) => {
    const verdicts = verdictsOf(result).filter(({ target }) => target);
    return verdicts.map((verdict): Line => {
      const { metric, target } = verdict;
      const measure = verdicts.length > 1 ? `: ${metric.label}` : '';
      const peer = target!.against ? `, against ${target!.against}` : '';
      return (y) => bar(result.name + measure + peer, verdict, y);
    });
  });
  return bars.length === 0 ? [] : [(y) => [text(title, MARGIN, y + 2, 'heading')], ...bars];
}

function bar(label: string, { ratio = NaN, target, isMet }: Verdict, y: number): string[] {
  const outcome = isMet ? 'met' : ratio >= 1 ? 'short' : 'behind';
  const [from, to] = [xOf(1), xOf(ratio || 1)];
  return [
    text(label, MARGIN + 12, y),
    rect(outcome, Math.min(from, to), y - 6, Math.max(2, Math.abs(to - from)), 12),
    upright('target', xOf(target!.ratio), y - 8, y + 8),
    text(formatRatio(ratio), PLOT.right + 58, y, 'heading', 'end'),
    text(
      `${isMet ? 'meets' : 'misses'} ${formatRatio(target!.ratio)}`,
      PLOT.right + 70,
      y,
      'faint',
    ),
  ];
}

function legend(y: number): string[] {
  let x = MARGIN;
  const swatches = Object.entries(OUTCOMES).flatMap(([outcome, label]) => {
    const swatch = [rect(outcome, x, y - 6, 12, 12), text(label, x + 18, y)];
    x += 44 + 6.5 * label.length;
    return swatch;
  });
  return [...swatches, upright('target', x, y - 8, y + 8), text('Target', x + 10, y)];
}

function axis(top: number, bottom: number): string[] {
  return TICKS.flatMap((tick) => [
    text(formatRatio(tick), xOf(tick), top, 'faint', 'middle'),
    upright(tick === 1 ? 'parity' : 'grid', xOf(tick), top + 10, bottom),
  ]);
}

function xOf(ratio: number): number {
  const share = Math.log(ratio / TICKS[0]!) / Math.log(TICKS.at(-1)! / TICKS[0]!);
  return Math.round(PLOT.left + Math.min(1, Math.max(0, share)) * (PLOT.right - PLOT.left));
}

function text(content: string, x: number, y: number, style = '', anchor = 'start'): string {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text class="${style}" x="${x}" y="${y}" text-anchor="${anchor}">${escaped}</text>`;
}

function rect(style: string, x: number, y: number, width: number, height: number): string {
  return `<rect class="${style}" x="${x}" y="${y}" width="${width}" height="${height}" rx="2"/>`;
}

function upright(style: string, x: number, top: number, bottom: number): string {
  return `<line class="${style}" x1="${x}" x2="${x}" y1="${top}" y2="${bottom}"/>`;
}
