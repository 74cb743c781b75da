import { startProgram } from '../harness/processes.js';
import { faultsOf, OURS, type Scenario } from '../harness/scenario.js';
import type { SoakProgram } from '../programs/soak.js';
import { HEAP_METHOD, HEAP_METRICS, heapValues } from './shared/heap.js';

const STEP_SECONDS = 2;

export const soak: Scenario = {
  name: 'soak',
  title: 'Heap over a soak',
  method:
    'One app runs 1,000 tasks a second while it takes locks and dispatches and handles jobs of ' +
    `each policy, on ever new ids, as fast as it can. ${HEAP_METHOD}`,
  tables: ['figures'],
  group: 'counts',

  cases({ redis, size }) {
    const seconds = size(Number(process.env.BENCH_SOAK_SECONDS ?? 24), 4);

    async function measure() {
      const options = { url: redis.url, tasks: size(1000, 100) };
      const app = await startProgram<SoakProgram>('soak', options);
      let latest = await app.work(size(2, 1) * STEP_SECONDS * 1000);
      const megabytes = [];
      for (let elapsed = 0; elapsed < seconds; elapsed += STEP_SECONDS) {
        latest = await app.work(STEP_SECONDS * 1000);
        megabytes.push(latest.megabytes);
      }
      const [runs, locks, jobs] = [latest.runs, latest.locks, latest.jobs].map((count) =>
        count.toLocaleString('en'),
      );
      return {
        values: heapValues(megabytes),
        faults: faultsOf(latest.mistakes),
        note: `The soak made ${runs} task runs, ${locks} locks and ${jobs} jobs.`,
      };
    }

    const contestants = [{ name: OURS, isOurs: true, prepare: async () => measure }];
    return [{ name: `${seconds} seconds`, rounds: 1, metrics: HEAP_METRICS, contestants }];
  },
};
