import type { Contestant, Metric, Scenario } from '../harness/scenario.js';
import { watchFleet } from './shared/fleet.js';

const PERIOD_SECONDS = 2;
const SAME_AS_ON_TWO = [{ ratio: 1, against: '2 replicas' }];

const METRICS: Metric[] = [
  { key: 'writes', label: 'Writes per run', better: 'lower', targets: SAME_AS_ON_TWO },
  { key: 'reads', label: 'Reads per run', better: 'lower', targets: SAME_AS_ON_TWO },
  { key: 'heartbeats', label: 'Heartbeat calls per replica per minute', better: 'lower' },
];

export const calls: Scenario = {
  name: 'calls',
  title: 'Store calls for a run, against ourselves',
  method:
    `One task is due every ${PERIOD_SECONDS} seconds, so no call is shared with another run. ` +
    'Calls to the store are summed over the replicas.',
  tables: ['figures'],
  group: 'fleets',

  cases({ redis, size }) {
    const ticks = size(4, 2);
    const fleetOf = (replicas: number): Contestant => ({
      name: `${replicas} replicas`,
      prepare: async () => async () => {
        const options = { url: redis.url, replicas, tasks: 1, periodSeconds: PERIOD_SECONDS };
        const { reads, writes, heartbeats, faults } = await watchFleet(options, ticks);
        const minutes = (ticks * PERIOD_SECONDS) / 60;
        const perRun = { reads: reads / ticks, writes: writes / ticks };
        return { values: { ...perRun, heartbeats: heartbeats / replicas / minutes }, faults };
      },
    });
    const contestants = [fleetOf(2), fleetOf(3), { ...fleetOf(20), isOurs: true }];
    return [{ name: '20 replicas', rounds: 1, metrics: METRICS, contestants }];
  },
};
