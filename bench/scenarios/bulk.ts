import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  faultsOf,
  type Metric,
  OURS,
  type Scenario,
} from '../harness/scenario.js';
import type { ProducerProgram } from '../programs/producer.js';
import type { Policy } from '../programs/shared/queue-app.js';
import { CPU_EACH, RATE } from './shared/throughput.js';

const METRICS: Metric[] = [
  { ...RATE, targets: [{ ratio: 0.85 }] },
  { key: 'peak', label: 'Peak memory MB', better: 'lower', targets: [{ ratio: 1 / 1.2 }] },
  CPU_EACH,
];

export const bulk: Scenario = {
  name: 'bulk',
  title: 'One large addBulk',
  method:
    'A new process adds jobs of distinct ids in one call. The peer is plain BullMQ, with no ' +
    'deduplication. Memory is the peak resident size of the process.',
  tables: ['ratios'],
  cases: (bench) => [bulkCase(bench, 'debounce')],
};

function bulkCase({ redis, size }: Bench, policy: Policy): Case {
  const count = size(100_000, 2000);
  const side = (name: string, isOurs: boolean) => ({
    name,
    isOurs,
    prepare: async () => async () => {
      const producer = await startProgram<ProducerProgram>('producer', { url: redis.url, isOurs });
      const { perSecond, cpuMicros, peakMegabytes, stored } = await producer.addBulk(policy, count);
      await producer.exit();
      return {
        values: { rate: perSecond * count, peak: peakMegabytes, cpu: cpuMicros / count },
        faults: faultsOf({ 'jobs missing': count - stored }),
      };
    },
  });
  return {
    name: `${count.toLocaleString('en')} jobs, ${policy}`,
    rounds: 1,
    metrics: METRICS,
    contestants: [side(OURS, true), side('plain BullMQ', false)],
  };
}
