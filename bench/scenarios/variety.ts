import { type Metric, OURS, type Scenario } from '../harness/scenario.js';
import type { ReplicaOptions } from '../programs/replica.js';
import { BOOT, CPU_PER_RUN, HEAP, LATENESS, watchFreshReplica } from './shared/ticks.js';

const NO_WORSE_THAN_CRONER = [{ ratio: 1, against: 'croner' }];

const METRICS: Metric[] = [
  {
    ...CPU_PER_RUN,
    targets: [
      { ratio: 5, against: '@nestjs/schedule' },
      { ratio: 2, against: 'croner' },
    ],
  },
  { ...BOOT, targets: NO_WORSE_THAN_CRONER },
  { ...HEAP, targets: NO_WORSE_THAN_CRONER },
  LATENESS,
];

export const variety: Scenario = {
  name: 'variety',
  title: 'Tasks with all-different expressions and zones',
  method:
    'Each task is due in its own six seconds of every minute, in a zone drawn from all that ' +
    'Node knows. Every round is a new process with a Nest app. Ours claims, locks and records ' +
    'each run in the memory store; the peers do none of that.',
  tables: ['ratios'],

  cases({ redis, size }) {
    const workload = { count: size(10_000, 300), rhythm: 'all different' } as const;
    const watch = { workload, warmUpTicks: size(2, 0), ticks: size(2, 1) };
    const prepare = (library: ReplicaOptions['library']) => async () => () =>
      watchFreshReplica({ library }, redis, watch);
    const contestants = [
      { name: OURS, isOurs: true, prepare: prepare('ours') },
      { name: 'croner', prepare: prepare('croner') },
      { name: '@nestjs/schedule', prepare: prepare('nest-schedule') },
    ];
    const name = `${workload.count.toLocaleString('en')} tasks`;
    return [{ name, rounds: 2, roundLimitSeconds: 40, metrics: METRICS, contestants }];
  },
};
