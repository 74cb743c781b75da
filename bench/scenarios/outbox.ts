import pg from 'pg';
import { startPostgres } from '../../test/support/postgres-server.js';
import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  faultsOf,
  type Measure,
  type Metric,
  OURS,
  type Scenario,
} from '../harness/scenario.js';
import { median } from '../harness/statistics.js';
import type { OutboxBacklogProgram } from '../programs/outbox-backlog.js';
import type { Library, OutboxProgram } from '../programs/outbox.js';
import { CONCURRENCY, type Place } from '../programs/outbox/dispatcher.js';
import { CPU_EACH, RATE, sampleOf } from './shared/throughput.js';

type Shop = Awaited<ReturnType<typeof startProgram<OutboxProgram>>>;
type NewPlace = () => Promise<Place>;

const SIDES: Record<string, Library> = {
  [OURS]: 'ours',
  'pg-boss': 'pg-boss',
  'Graphile Worker': 'graphile',
};
const WAIT: Metric = { key: 'ms', label: 'Median ms', better: 'lower', limit: 5 };
const MEMORY: Metric = { key: 'megabytes', label: 'Live heap MB', better: 'lower' };

export const outbox: Scenario = {
  name: 'outbox',
  title: 'Dispatch inside a transaction',
  method:
    'Each transaction inserts an order into Postgres and dispatches a job. It is timed until the ' +
    `handler is called, in the same process, with ${CONCURRENCY} jobs at a time, or for pg-boss ` +
    'four batches of as many. Our jobs go on to BullMQ on Redis, and those of the peers stay in ' +
    'Postgres, which keeps its default durability. Graphile Worker has its batching on, and pg-boss polls. The wait ' +
    'on an idle system counts from the moment that the commit is sent.',
  tables: ['ratios'],
  cases(bench) {
    const newPlace = placesFor(bench);
    const orders = bench.size(4000, 200);
    return [
      raceOf(
        '16 connections',
        [{ ...RATE, targets: [{ ratio: 2 }] }, CPU_EACH],
        newPlace,
        async (shop) => {
          await shop.placeMany(orders);
          return () => sampleOf(bench, () => shop.placeMany(orders));
        },
      ),
      raceOf('commit to start, idle', [WAIT], newPlace, async (shop) => {
        await shop.placeMany(orders / 10);
        return async () => {
          const { waits, mistakes } = await shop.placeSingly(bench.size(11, 3));
          return { values: { [WAIT.key]: median(waits) }, faults: faultsOf(mistakes) };
        };
      }),
    ];
  },
};

export const outboxBacklog: Scenario = {
  name: 'outbox-backlog',
  title: 'A backlog in the outbox',
  method: 'One relay hands a backlog over from Postgres to a queue on Redis that has no worker.',
  tables: ['figures'],
  cases(bench) {
    const newPlace = placesFor(bench);
    return [bench.size(10_000, 1000), bench.size(1_000_000, 5000)].map((rows) => ({
      name: `${rows.toLocaleString('en')} rows`,
      rounds: rows > 10_000 ? 1 : 3,
      metrics: [RATE, CPU_EACH, MEMORY],
      contestants: [{ name: OURS, isOurs: true, prepare: () => prepareBacklog(newPlace, rows) }],
    }));
  },
};

function raceOf(
  name: string,
  metrics: Metric[],
  newPlace: NewPlace,
  warmUp: (shop: Shop) => Promise<Measure>,
): Case {
  const contestants = Object.entries(SIDES).map(([side, library]) => ({
    name: side,
    isOurs: side === OURS,
    prepare: async () =>
      warmUp(await startProgram<OutboxProgram>('outbox', { library, ...(await newPlace()) })),
  }));
  return { name, rounds: 3, metrics, contestants };
}

async function prepareBacklog(newPlace: NewPlace, rows: number): Promise<Measure> {
  const relay = await startProgram<OutboxBacklogProgram>('outbox-backlog', await newPlace());
  async function drain(count: number) {
    await relay.fill(count);
    for (;;) {
      const result = await relay.drain(count);
      if (result) return result;
    }
  }
  await drain(Math.min(rows, 10_000));
  return async () => {
    const { perSecond, cpuMicros, megabytes, mistakes } = await drain(rows);
    const values = {
      [RATE.key]: perSecond,
      [CPU_EACH.key]: cpuMicros / rows,
      [MEMORY.key]: megabytes,
    };
    return { values, faults: faultsOf(mistakes) };
  };
}

/** Each place has an empty database of its own, on one server. */
function placesFor({ redis, defer }: Bench): NewPlace {
  let server: ReturnType<typeof startPostgres> | undefined;
  let databases = 0;
  defer(async () => (await server)?.stop());
  return async () => {
    const { url } = await (server ??= startPostgres());
    const [admin, name] = [new pg.Client(url), `bench_${++databases}`];
    await admin.connect();
    await admin.query(`CREATE DATABASE ${name}`).finally(() => admin.end());
    return { postgresUrl: url.replace(/postgres$/, name), redisUrl: redis.url };
  };
}
