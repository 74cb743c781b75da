export interface Span {
  from: number;
  to: number;
}

export const meets = (spans: Span[], from: number, to: number) =>
  spans.some((span) => span.from <= to && from <= span.to);

/** The first time from `at` on that none of the spans covers. */
export function endOfStretch(spans: Span[], at: number): number {
  const inOrder = spans.toSorted((a, b) => a.from - b.from);
  return inOrder.reduce((end, { from, to }) => (from <= end ? Math.max(end, to) : end), at);
}

/** The stretches between `from` and `to` that none of the spans covers. */
export function gapsIn(spans: Span[], from: number, to: number): Span[] {
  const within = spans.filter((span) => span.from <= to && from <= span.to);
  const gaps: Span[] = [];
  let freeSince = from;
  for (const span of [...within.sort((a, b) => a.from - b.from), { from: to, to }]) {
    if (span.from > freeSince) gaps.push({ from: freeSince, to: span.from });
    freeSince = Math.max(freeSince, span.to);
  }
  return gaps;
}

/** The stretches in which at least `count` of the spans cover each other. */
export function crowdsIn(spans: Span[], count: number): Span[] {
  if (spans.length < count) return [];
  const edges = spans.flatMap(({ from, to }) => [
    { at: from, change: 1 },
    { at: to, change: -1 },
  ]);
  const crowds: Span[] = [];
  let size = 0;
  for (const { at, change } of edges.sort((a, b) => a.at - b.at || b.change - a.change)) {
    size += change;
    if (size === count && change > 0) crowds.push({ from: at, to: Infinity });
    if (size === count - 1 && change < 0) crowds.at(-1)!.to = at;
  }
  return crowds;
}
