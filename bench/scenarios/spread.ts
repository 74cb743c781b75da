import { type Metric, OURS, type Scenario } from '../harness/scenario.js';
import { watchFleet } from './shared/fleet.js';

const FLEET = { replicas: 3, tasks: 600, periodSeconds: 3 };

const METRICS: Metric[] = [
  { key: 'smallest', label: 'Smallest share %', better: 'higher', limit: 25 },
  { key: 'largest', label: 'Largest share %', better: 'lower', limit: 42 },
];

export const spread: Scenario = {
  name: 'spread',
  title: 'Work spread over replicas',
  method: 'All tasks fall due at once on equal replicas, and each run counts for its replica.',
  tables: ['figures'],
  group: 'fleets',

  cases({ redis, size }) {
    async function measure() {
      const { runs, faults } = await watchFleet({ ...FLEET, url: redis.url }, size(4, 1));
      const shares = Array.from(
        { length: FLEET.replicas },
        (_, index) => (100 * runs.filter(({ replica }) => replica === index).length) / runs.length,
      );
      return { values: { smallest: Math.min(...shares), largest: Math.max(...shares) }, faults };
    }

    const name = `${FLEET.tasks} tasks on ${FLEET.replicas} replicas`;
    const contestants = [{ name: OURS, isOurs: true, prepare: async () => measure }];
    return [{ name, rounds: 1, metrics: METRICS, contestants }];
  },
};
