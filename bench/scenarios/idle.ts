import { startProgram } from '../harness/processes.js';
import { faultsOf, type Metric, OURS, type Scenario } from '../harness/scenario.js';
import type { ReplicaProgram } from '../programs/replica.js';
import { meterRedis } from './shared/ticks.js';

const SECONDS = 20;
/** V8 shrinks the heap of a process that has gone quiet, once, some seconds after its boot. */
const SETTLE_SECONDS = 25;

const METRICS: Metric[] = [
  { key: 'cpu', label: 'CPU % of a core', better: 'lower', limit: 0.5 },
  { key: 'commands', label: 'Redis commands per second', better: 'lower', limit: 1 },
];

export const idle: Scenario = {
  name: 'idle',
  title: 'Nothing due',
  method:
    `An app whose tasks are hours away is watched for ${SECONDS} seconds, ` +
    `from ${SETTLE_SECONDS} seconds after its boot.`,

  cases({ redis, size }) {
    const workload = { count: size(10_000, 500), rhythm: 'hours away' } as const;
    const seconds = size(SECONDS, 1);

    async function measure() {
      const options = { library: 'ours', redis: { url: redis.url }, workload } as const;
      const replica = await startProgram<ReplicaProgram>('replica', options);
      await replica.start();
      const from = Date.now() + size(SETTLE_SECONDS, 2) * 1000;
      const to = from + seconds * 1000;
      const [{ commands }, { cpuMicros, endRun }] = await Promise.all([
        meterRedis(redis, from, to),
        replica.watch(from, to, false),
      ]);
      return {
        values: { cpu: (100 * cpuMicros) / (seconds * 1e6), commands: commands / seconds },
        faults: faultsOf({ 'runs that were not due': endRun }),
      };
    }

    const name = `${workload.count.toLocaleString('en')} tasks`;
    const contestants = [{ name: OURS, isOurs: true, prepare: async () => measure }];
    return [{ name, rounds: 1, metrics: METRICS, contestants }];
  },
};
