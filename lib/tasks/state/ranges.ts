/** A set of whole numbers as ascending stretches, so that a thousand in a row take no more room than two. */
export type Ranges = readonly (readonly [first: number, last: number])[];

export function withNumber(ranges: Ranges = [], number: number): Ranges {
  const touches = ([first, last]: Ranges[number]): boolean =>
    first <= number + 1 && last >= number - 1;
  const ends = [number, ...ranges.filter(touches).flat()];
  const others = ranges.filter((range) => !touches(range));
  return [...others, [Math.min(...ends), Math.max(...ends)] as const].sort((a, b) => a[0] - b[0]);
}

/** Returns nothing for the empty set, and `ranges` itself if `number` is not in it. */
export function withoutNumber(ranges: Ranges | undefined, number: number): Ranges | undefined {
  const index = ranges?.findIndex(([first, last]) => first <= number && number <= last) ?? -1;
  if (!ranges || index === -1) return ranges;
  const [first, last] = ranges[index]!;
  const parts = [[first, number - 1] as const, [number + 1, last] as const];
  const rest = ranges.toSpliced(index, 1, ...parts.filter(([from, to]) => from <= to));
  return rest.length > 0 ? rest : undefined;
}

export function includes(ranges: Ranges | undefined, number: number): boolean {
  return ranges?.some(([first, last]) => first <= number && number <= last) ?? false;
}

export function numbersIn(ranges: Ranges = []): number[] {
  return ranges.flatMap(([first, last]) =>
    Array.from({ length: last - first + 1 }, (_, index) => first + index),
  );
}

export function sizeOf(ranges: Ranges = []): number {
  return ranges.reduce((size, [first, last]) => size + last - first + 1, 0);
}
