import { startProgram } from '../harness/processes.js';
import { faultsOf, OURS, type Scenario } from '../harness/scenario.js';
import type { ProducerProgram } from '../programs/producer.js';
import { HEAP_METHOD, HEAP_METRICS, heapValues } from './shared/heap.js';

const STEPS = 20;

export const ids: Scenario = {
  name: 'ids',
  title: 'Heap over distinct job ids',
  method:
    'A producer dispatches each id once, half of them unique and half debounced. Redis is ' +
    `emptied after each step, and the producer is not told. ${HEAP_METHOD}`,
  tables: ['figures'],
  group: 'counts',

  cases({ redis, size }) {
    const count = size(1_000_000, 4000);

    async function measure() {
      const options = { url: redis.url, isOurs: true };
      const producer = await startProgram<ProducerProgram>('producer', options);
      const megabytes = [];
      const faults = [];
      for (let step = 0; step < STEPS; step++) {
        const policy = step % 2 === 0 ? 'debounce' : 'unique';
        const traffic = { policy, callers: 64, ids: 'distinct ids' } as const;
        const { mistakes } = await producer.dispatch(traffic, { limit: count / STEPS });
        faults.push(...faultsOf(mistakes));
        megabytes.push(await producer.liveMegabytes());
        await redis.empty();
      }
      return { values: heapValues(megabytes), faults };
    }

    const name = `${count.toLocaleString('en')} ids`;
    const contestants = [{ name: OURS, isOurs: true, prepare: async () => measure }];
    return [{ name, rounds: 1, metrics: HEAP_METRICS, contestants }];
  },
};
