import { faultsOf, type Metric, type Sample } from '../../harness/scenario.js';
import { percentile, sum } from '../../harness/statistics.js';
import type { Turn } from '../../programs/locks.js';

export const WORST_WAIT: Metric = { key: 'worst', label: 'Worst wait ms', better: 'lower' };
export const TURN_RATE: Metric = { key: 'rate', label: 'Turns per second', better: 'higher' };

/** A wait that outlasts the round counts as a wait, but earns no share. */
export function judgeTurns(turnsByWaiter: Turn[][], until: number, ms: number): Sample {
  const turns = turnsByWaiter.flat().sort((a, b) => a.gotAt - b.gotAt);
  const waits = turns.map(({ askedAt, gotAt }) => gotAt - askedAt);
  const counts = turnsByWaiter.map((own) => own.filter(({ gotAt }) => gotAt < until).length);
  const shares = counts.map((count) => (100 * count) / sum(counts));
  const overlaps = turns.filter(({ gotAt }, index) => gotAt < (turns[index - 1]?.leftAt ?? 0));
  return {
    values: {
      p99: percentile(waits, 99),
      worst: percentile(waits, 100),
      share: Math.min(...shares),
      rate: (1000 * sum(counts)) / ms,
    },
    faults: faultsOf({ 'overlapping holds': overlaps.length }),
  };
}
