import type { Metric } from '../../harness/scenario.js';
import { median } from '../../harness/statistics.js';

export const HEAP_METRICS: Metric[] = [
  { key: 'early', label: 'Early heap MB', better: 'lower' },
  { key: 'late', label: 'Late heap MB', better: 'lower' },
  // Bounded caches fill and empty by a few megabytes.
  { key: 'growth', label: 'Growth MB', better: 'lower', limit: 5 },
];

export const HEAP_METHOD =
  'The live heap is weighed at even steps. Growth is the median of the last quarter less that ' +
  'of the first.';

export function heapValues(megabytes: number[]) {
  const quarter = Math.ceil(megabytes.length / 4);
  const [early, late] = [median(megabytes.slice(0, quarter)), median(megabytes.slice(-quarter))];
  return { early, late, growth: late - early };
}
