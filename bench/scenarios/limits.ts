import { Redis } from 'ioredis';
import { startPostgres } from '../../test/support/postgres-server.js';
import { type Remote, startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  type Contestant,
  faultsOf,
  type Metric,
  OURS,
  pipeliningChoices,
  type Sample,
  type Scenario,
} from '../harness/scenario.js';
import type { BacklogOptions, BacklogProgram } from '../programs/backlog.js';
import { startDelayingProxy } from './shared/proxy.js';
import { CPU_EACH, RATE, rateMetrics, REDIS_EACH, sampleOf } from './shared/throughput.js';

type Backlog = Remote<BacklogProgram>;
type Settings = Omit<BacklogOptions, 'url' | 'isPipelined'> & { locate?(): Promise<string> };
type Shape = Omit<Settings, 'side'> & { ids: number; jobsPerId: number; note?: string };

const STARTS: Metric = { key: 'starts', label: 'Starts for each job', better: 'lower' };

export const ordered: Scenario = {
  name: 'ordered',
  title: 'Ordered jobs',
  method:
    'A worker with a concurrency of 50 drains a backlog that was added in bulks of 1,000, id by id ' +
    'or interleaved, and the order of each id is checked. groupmq is a queue built only for ordered ' +
    'groups. Both sides try auto-pipelining on and off, and the better results are compared. On ' +
    'Postgres the peer is BullMQ with no order.',
  tables: ['ratios'],
  cases(bench) {
    const many = { ids: bench.size(1000, 10), jobsPerId: 20 };
    const few = { ids: 10, jobsPerId: bench.size(1000, 20) };
    const locate = async () => {
      const proxy = await startDelayingProxy(bench.redis.port, 2);
      bench.defer(proxy.stop);
      return proxy.url;
    };
    return [
      orderedCase(bench, many, 1.5),
      orderedCase(bench, { ...many, isInterleaved: true, note: 'interleaved' }, 0.85),
      orderedCase(bench, few, 1),
      orderedCase(bench, { ...few, isInterleaved: true, note: 'interleaved' }, 1),
      orderedCase(bench, { ids: 50, jobsPerId: bench.size(200, 20), workMs: 5 }, 2),
      orderedCase(bench, { ...many, jobsPerId: 10, locate, note: '2 ms from Redis' }, 1),
      orderedCase(bench, { ...many, workers: 3, note: 'three workers' }, 1),
      postgresCase(bench, { ids: bench.size(100, 10), jobsPerId: 20 }),
    ];
  },
};

export const rates: Scenario = {
  name: 'rates',
  title: 'Jobs under a rate',
  method:
    'A worker with a concurrency of 50 drains a backlog of 1,000 ids, each allowed one start a ' +
    'second. The peer asks rate-limiter-flexible in its handler, and calls `moveToDelayed` when it ' +
    'is refused. The share of the rate is the span over the mean time between two starts of an id.',
  tables: ['ratios', 'figures'],
  cases: (bench) => [bench.size(8, 2), bench.size(20, 3)].map((jobs) => ratedCase(bench, jobs)),
};

export const longLine: Scenario = {
  name: 'long-line',
  title: 'A long line of jobs',
  method:
    'Ordered jobs of one id are added in bulks of 1,000 before the worker starts, and then one of ' +
    'another id, which waits until they are set aside. Ten more of that id follow one by one, and ' +
    'the longest wait for a start is kept. Redis reports its longest script.',
  tables: ['figures'],
  cases: (bench) =>
    [1000, bench.size(100_000, 2000), bench.size(1_000_000, 3000)].map((jobs) => ({
      name: `${jobs.toLocaleString('en')} jobs on one id`,
      rounds: 1,
      metrics: [
        { key: 'aside', label: 'Set aside within, ms', better: 'lower' },
        { key: 'script', label: 'Longest script, ms', better: 'lower', limit: 20 },
        { key: 'other', label: 'Another id starts within, ms', better: 'lower', limit: 100 },
      ],
      contestants: [
        contestant(bench, OURS, false, { side: 'ours' }, async (backlog) => {
          await backlog.fill(1, 0);
          for (let from = 0; from < jobs; from += 1000) await backlog.lengthen(from);
          const admin = new Redis(bench.redis.url);
          await admin.config('SET', 'slowlog-log-slower-than', 1000, 'slowlog-max-len', 100_000);
          await admin.slowlog('RESET');
          const { faults } = await run(bench, backlog, 1);
          const aside = await backlog.otherIdMs(1);
          const other = await backlog.otherIdMs(10);
          const slow = (await admin.slowlog('GET', -1)) as [number, number, number][];
          const script = slow.reduce((most, [, , micros]) => Math.max(most, micros / 1000), 0);
          admin.disconnect();
          await backlog.close();
          return { values: { aside, script, other }, faults: faults! };
        }),
      ],
    })),
};

function orderedCase(bench: Bench, { ids, jobsPerId, note, ...rest }: Shape, ratio: number): Case {
  const side = (title: string, side: Settings['side']) =>
    pipeliningChoices(title).map(({ name, isPipelined }) =>
      contestant(bench, name, isPipelined, { side, ...rest }, (backlog) =>
        drain(bench, backlog, ids, jobsPerId),
      ),
    );
  const work = rest.workMs ? `${rest.workMs} ms of work` : 'no work';
  return {
    name: `${ids.toLocaleString('en')} ids, ${note ?? work}`,
    rounds: 3,
    metrics: rateMetrics(ratio),
    contestants: [...side(OURS, 'ours'), ...side('groupmq', 'groupmq')],
  };
}

function postgresCase(bench: Bench, { ids, jobsPerId }: Shape): Case {
  async function locate() {
    const server = await startPostgres();
    bench.defer(server.stop);
    return server.url;
  }
  const side = (name: string, side: Settings['side']) =>
    contestant(bench, name, false, { side, locate }, (backlog) =>
      drain(bench, backlog, ids, jobsPerId),
    );
  return {
    name: `${ids} ids, on Postgres`,
    rounds: 3,
    metrics: [RATE, CPU_EACH],
    contestants: [side(OURS, 'ours'), side('BullMQ, with no order', 'plain BullMQ')],
  };
}

function ratedCase(bench: Bench, jobsPerId: number): Case {
  const ids = bench.size(1000, 10);
  const rate = { max: 1, perMs: 1000 };
  const side = (title: string, side: Settings['side']) =>
    pipeliningChoices(title).map(({ name, isPipelined }) =>
      contestant(bench, name, isPipelined, { side, rate }, async (backlog) => {
        const sample = await drain(bench, backlog, ids, jobsPerId);
        const { share, early } = await backlog.rateUse();
        // The peer's windows are fixed, so it does not promise a full span between two starts.
        const tooEarly = faultsOf({ 'starts too early': side === 'ours' ? early : 0 });
        return {
          values: { ...sample.values, share: 100 * share },
          faults: [...sample.faults!, ...tooEarly],
        };
      }),
    );
  return {
    name: `${ids.toLocaleString('en')} ids, ${jobsPerId} jobs each`,
    rounds: 1,
    metrics: [
      { ...STARTS, targets: [{ ratio: 2 }] },
      { ...CPU_EACH, targets: [{ ratio: 2 }] },
      REDIS_EACH,
      { key: 'share', label: '% of the allowed rate', better: 'higher', limit: 90 },
    ],
    contestants: [
      ...side(OURS, 'ours'),
      ...side('BullMQ + rate-limiter-flexible', 'rate-limiter-flexible'),
    ],
  };
}

function contestant(
  bench: Bench,
  name: string,
  isPipelined: boolean,
  { locate, ...settings }: Settings,
  measure: (backlog: Backlog) => Promise<Sample>,
): Contestant {
  return {
    name,
    isOurs: settings.side === 'ours',
    async prepare() {
      const options = { url: (await locate?.()) ?? bench.redis.url, isPipelined, ...settings };
      const backlog = await startProgram<BacklogProgram>('backlog', options);
      const [ids, jobsPerId] = settings.rate ? [1000, 2] : [100, 20];
      await drain(bench, backlog, bench.size(ids, 2), jobsPerId);
      return () => measure(backlog);
    },
  };
}

async function drain(bench: Bench, backlog: Backlog, ids: number, jobsPerId: number) {
  await backlog.fill(ids, jobsPerId);
  const sample = await run(bench, backlog, ids * jobsPerId);
  await backlog.close();
  return sample;
}

async function run(bench: Bench, backlog: Backlog, jobs: number): Promise<Sample> {
  let starts = 0;
  const { values, faults } = await sampleOf(bench, async () => {
    const { taken, ...stretch } = await backlog.runFor(jobs);
    starts = taken / stretch.calls;
    return stretch;
  });
  return { values: { ...values, starts }, faults };
}
