import type { Comparison } from './page.js';
import { formatRatio } from './tables.js';

const WIDTH = 960;
const MARGIN = 20;
const ROW = 20;
const TOP = 80;
const PLOT = { left: 410, right: 880 };
/** The scale is logarithmic, so that half and double are equally long. Longer bars are cut off. */
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64];

// The chart has a background of its own, so it stays legible if the page's theme is not the system's.
const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d1d9e0;
    --ahead: #0969da; --behind: #bf8700; }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grid: #3d444d;
      --ahead: #4493f8; --behind: #d29922; }
  }
  text { font: 12px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central; }
  .title { font-size: 16px; font-weight: 600; }
  .heading { font-weight: 600; }
  .faint { fill: var(--faint); }
  .paper { fill: var(--paper); stroke: var(--grid); }
  .grid { stroke: var(--grid); }
  .parity { stroke: var(--faint); }
  .ahead { fill: var(--ahead); }
  .behind { fill: var(--behind); }`;

/** Draws one line of the chart around the height `y`. */
type Line = (y: number) => string[];

interface Section {
  readonly title: string;
  readonly rows: readonly Comparison[];
}

/** A bar for every ratio. */
export function drawChart(sections: Section[]): string {
  const lines = sections.flatMap(linesOf);
  const height = TOP + lines.length * ROW + MARGIN;
  const title = 'How many times better than the best peer';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    rect('paper', 0.5, 0.5, WIDTH - 1, height - 1),
    text(title, MARGIN, 28, 'title'),
    ...axis(TOP - ROW, height - MARGIN),
    ...lines.flatMap((line, index) => line(TOP + index * ROW)),
    '</svg>\n',
  ].join('\n');
}

function linesOf({ title, rows }: Section): Line[] {
  const bars = rows.map(({ caseName, measure, peer, ratio }): Line => {
    const ofCase = rows.filter((row) => row.caseName === caseName);
    const hasRival = ofCase.some((row) => row.measure === measure && row.peer !== peer);
    const label = ofCase.length > 1 ? `${caseName}: ${measure}` : caseName;
    return (y) => bar(hasRival ? `${label}, against ${peer}` : label, ratio, y);
  });
  return bars.length === 0 ? [] : [(y) => [text(title, MARGIN, y + 2, 'heading')], ...bars];
}

function bar(label: string, ratio: number, y: number): string[] {
  const [from, to] = [xOf(1), xOf(ratio)];
  const width = Math.max(2, Math.abs(to - from));
  return [
    text(label, MARGIN + 12, y),
    rect(ratio >= 1 ? 'ahead' : 'behind', Math.min(from, to), y - 6, width, 12),
    text(formatRatio(ratio), WIDTH - MARGIN, y, 'heading', 'end'),
  ];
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
