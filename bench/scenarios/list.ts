import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Contestant,
  faultsOf,
  type Metric,
  type Scenario,
} from '../harness/scenario.js';
import type { RegistryProgram } from '../programs/registry.js';
import { startRoundTripCounter } from './shared/round-trips.js';
import { STALL } from './shared/ticks.js';

const METRICS: Metric[] = [
  { key: 'roundTrips', label: 'Round trips', better: 'lower', limit: 5 },
  { key: 'ms', label: 'Time ms', better: 'lower' },
  STALL,
];

export const list: Scenario = {
  name: 'list',
  title: 'Listing tasks',
  method:
    'list() reads tasks that have each run once, from Redis. A second replica lists them through ' +
    'a proxy, which counts the round trips that it waits for, one after another.',
  tables: ['figures'],
  cases(bench) {
    const count = bench.size(10_000, 1000);
    const large = { ...lister(bench, count), isOurs: true };
    const contestants = [large, lister(bench, count / 10)];
    return [{ name: large.name, rounds: 3, metrics: METRICS, contestants }];
  },
};

function lister({ redis, defer }: Bench, count: number): Contestant {
  // Each round has new replicas, since old ones would take the emptied Redis for a loss of data.
  async function measure() {
    const counter = await startRoundTripCounter(redis.port);
    defer(counter.stop);
    const direct = await startProgram<RegistryProgram>('registry', { url: redis.url, count });
    const proxied = await startProgram<RegistryProgram>('registry', { url: counter.url, count });
    await Promise.all([direct.list(), proxied.list()]);

    await direct.runEach();
    const { ms, stallMs, rowsWithRun } = await direct.list();
    const { roundTrips } = await counter.count(proxied.list);
    await Promise.all([direct.exit(), proxied.exit()]);
    return {
      values: { roundTrips, ms, [STALL.key]: stallMs },
      faults: faultsOf({ 'rows without their run': count - rowsWithRun }),
    };
  }
  return { name: `${count.toLocaleString('en')} tasks`, prepare: async () => measure };
}
