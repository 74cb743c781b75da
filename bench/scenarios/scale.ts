import type { Contestant, Metric, Scenario } from '../harness/scenario.js';
import { BOOT, CPU_PER_RUN, HEAP, LATENESS, STALL, watchFreshReplica } from './shared/ticks.js';

const PERIOD_SECONDS = 6;
const LINEAR = [{ ratio: 0.8 }];

const METRICS: Metric[] = [
  { ...CPU_PER_RUN, targets: LINEAR },
  { key: 'bootEach', label: 'Boot µs/task', better: 'lower', targets: LINEAR },
  { key: 'heapEach', label: 'Heap bytes/task', better: 'lower', targets: LINEAR },
  LATENESS,
  STALL,
];

export const scale: Scenario = {
  name: 'scale',
  title: 'Ten times the tasks, against ourselves',
  method:
    `All tasks fall due at once, every ${PERIOD_SECONDS} seconds, on Redis. Growth counts as ` +
    'linear if a task costs at most a quarter more at ten times the number. The stall is the ' +
    'longest gap between two 5 ms timers while the tasks run.',
  tables: ['figures'],

  cases({ redis, size }) {
    const contestant = (count: number): Contestant => ({
      name: `${count.toLocaleString('en')} tasks`,
      prepare: async () => async () => {
        const workload = { count, rhythm: size(PERIOD_SECONDS, 1) };
        const { values, ...rest } = await watchFreshReplica(
          { library: 'ours', redis: { url: redis.url } },
          redis,
          { workload, warmUpTicks: 1, ticks: 1, watchesStalls: true },
        );
        const bootEach = (values[BOOT.key]! * 1e3) / count;
        const heapEach = (values[HEAP.key]! * 1e6) / count;
        return { ...rest, values: { ...values, bootEach, heapEach } };
      },
    });
    const count = size(50_000, 2000);
    const large = { ...contestant(count), isOurs: true };
    const contestants = [large, contestant(count / 10)];
    return [{ name: large.name, rounds: 1, roundLimitSeconds: 40, metrics: METRICS, contestants }];
  },
};
