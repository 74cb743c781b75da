import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  OURS,
  pipeliningChoices,
  type Scenario,
} from '../harness/scenario.js';
import type { ConsumerProgram } from '../programs/consumer.js';
import type { Policy } from '../programs/shared/queue-app.js';
import { rateMetrics, sampleOf, THROUGHPUT_ROUNDS } from './shared/throughput.js';

const DEFAULT_RETRY_MS = 10;

export const processing: Scenario = {
  name: 'processing',
  title: 'Processing jobs',
  method:
    'A worker with a concurrency of 50 drains a full queue. Where we take a place, the peer has ' +
    'an auto-pipelined redis-semaphore mutex around its handler. Both sides try auto-pipelining ' +
    "on BullMQ's connection on and off, and the better results are compared.",
  tables: ['ratios'],
  cases: (bench) => [
    processingCase(bench, 'unique'),
    processingCase(bench, 'debounce'),
    processingCase(bench, 'no-overlap'),
    processingCase(bench, 'no-overlap', 10),
  ],
};

function processingCase(bench: Bench, policy: Policy, ids = Infinity): Case {
  const jobs = bench.size(8000, 200);
  const side = (title: string, isOurs: boolean, mutexRetryMs?: number) =>
    pipeliningChoices(title).map(({ name, isPipelined }) => ({
      name,
      isOurs,
      async prepare() {
        const options = { url: bench.redis.url, isPipelined, isOurs, policy, ids, mutexRetryMs };
        const consumer = await startProgram<ConsumerProgram>('consumer', options);
        async function measure() {
          await consumer.fill(jobs);
          return sampleOf(bench, consumer.drain);
        }
        await measure();
        return measure;
      },
    }));

  const isLeased = policy !== 'unique';
  const isContended = ids < jobs;
  return {
    name: `${policy}, ${isContended ? ids : 'distinct'} ids`,
    rounds: THROUGHPUT_ROUNDS,
    metrics: rateMetrics(isLeased ? 1.3 : 0.9),
    contestants: [
      ...side(OURS, true),
      ...(isLeased ? side('BullMQ + mutex', false, DEFAULT_RETRY_MS) : side('BullMQ', false)),
      ...(isContended ? side('BullMQ + mutex, 1 ms retry', false, 1) : []),
    ],
  };
}
