import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  OURS,
  pipeliningChoices,
  type Scenario,
} from '../harness/scenario.js';
import type { ProducerProgram, Traffic } from '../programs/producer.js';
import { countCallers, rateMetrics, THROUGHPUT_ROUNDS, warmedUp } from './shared/throughput.js';

const TRAFFIC: (Traffic & { target: number })[] = [
  { policy: 'unique', callers: 64, ids: '10 ids', target: 4 },
  { policy: 'debounce', callers: 64, ids: '10 ids', target: 4 },
  { policy: 'unique', callers: 64, ids: 'distinct ids', target: 0.9 },
  { policy: 'debounce', callers: 64, ids: 'distinct ids', target: 0.9 },
  { policy: 'debounce', callers: 64, ids: 'long ids, 4 kB payloads', target: 0.9 },
  { policy: 'unique', callers: 1, ids: 'distinct ids', target: 0.85 },
  { policy: 'debounce', callers: 1, ids: 'distinct ids', target: 0.85 },
  // No measurable cost: rounds differ by about this much anyway.
  { policy: 'no policy', callers: 64, ids: 'distinct ids', target: 0.95 },
];

export const dispatch: Scenario = {
  name: 'dispatch',
  title: 'Dispatching jobs',
  method:
    "Callers await add() on the injected queue, with no worker. The peer is BullMQ's own " +
    "deduplication. Auto-pipelining is a setting of BullMQ's connection, so both sides try it " +
    'on and off, and the better results are compared.',
  tables: ['ratios'],
  cases: (bench) => TRAFFIC.map(({ target, ...traffic }) => dispatchCase(bench, traffic, target)),
};

function dispatchCase(bench: Bench, traffic: Traffic, target: number): Case {
  const side = (title: string, isOurs: boolean) =>
    pipeliningChoices(title, traffic.callers).map(({ name, isPipelined }) => ({
      name,
      isOurs,
      async prepare() {
        const options = { url: bench.redis.url, isPipelined, isOurs };
        const producer = await startProgram<ProducerProgram>('producer', options);
        return warmedUp(bench, (ms) => producer.dispatch(traffic, { ms }));
      },
    }));

  return {
    name: `${traffic.policy}, ${countCallers(traffic.callers)}, ${traffic.ids}`,
    rounds: THROUGHPUT_ROUNDS,
    metrics: rateMetrics(target),
    contestants: [...side(OURS, true), ...side('BullMQ', false)],
  };
}
