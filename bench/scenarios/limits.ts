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
import { CPU_EACH, rateMetrics, REDIS_EACH, sampleOf } from './shared/throughput.js';

type Backlog = Remote<BacklogProgram>;
type Settings = Omit<BacklogOptions, 'url' | 'isPipelined'>;

const STARTS: Metric = { key: 'starts', label: 'Starts for each job', better: 'lower' };

export const ordered: Scenario = {
  name: 'ordered',
  title: 'Ordered jobs',
  method:
    'A worker with a concurrency of 50 drains a backlog that was added id by id, in bulks of 1,000, ' +
    'and the order of each id is checked. groupmq is a queue built only for ordered groups. Both ' +
    'sides try auto-pipelining on and off, and the better results are compared.',
  tables: ['ratios'],
  cases: (bench) => [
    orderedCase(bench, { ids: bench.size(1000, 10), jobsPerId: 20 }, 1),
    orderedCase(bench, { ids: 10, jobsPerId: bench.size(1000, 20) }, 1),
    orderedCase(bench, { ids: 50, jobsPerId: bench.size(200, 20), workMs: 5 }, 1.5),
  ],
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
    'Ordered jobs of one id are added in bulks of 1,000, and the first 900 are timed. Then 10 jobs ' +
    'of another id are added one by one beside the rest, and the longest wait for a start is kept.',
  tables: ['figures'],
  cases: (bench) =>
    [1000, bench.size(100_000, 3000)].map((jobs) => ({
      name: `${jobs.toLocaleString('en')} jobs on one id`,
      rounds: 1,
      metrics: [
        CPU_EACH,
        REDIS_EACH,
        { ...STARTS, limit: 2 },
        { key: 'other', label: 'Another id starts within, ms', better: 'lower', limit: 100 },
      ],
      contestants: [
        contestant(bench, OURS, false, { side: 'ours' }, async (backlog) => {
          await backlog.fill(1, jobs);
          const { values, faults } = await run(bench, backlog, bench.size(900, 100));
          const other = await backlog.otherIdMs(10);
          await backlog.close();
          return { values: { ...values, other }, faults };
        }),
      ],
    })),
};

function orderedCase(
  bench: Bench,
  { ids, jobsPerId, workMs }: { ids: number; jobsPerId: number; workMs?: number },
  ratio: number,
): Case {
  const side = (title: string, side: Settings['side']) =>
    pipeliningChoices(title).map(({ name, isPipelined }) =>
      contestant(bench, name, isPipelined, { side, workMs }, (backlog) =>
        drain(bench, backlog, ids, jobsPerId),
      ),
    );
  return {
    name: `${ids.toLocaleString('en')} ids, ${workMs ? `${workMs} ms of work` : 'no work'}`,
    rounds: 1,
    metrics: rateMetrics(ratio),
    contestants: [...side(OURS, 'ours'), ...side('groupmq', 'groupmq')],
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
      { ...CPU_EACH, targets: [{ ratio: 1 }] },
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
  settings: Settings,
  measure: (backlog: Backlog) => Promise<Sample>,
): Contestant {
  return {
    name,
    isOurs: settings.side === 'ours',
    async prepare() {
      const options = { url: bench.redis.url, isPipelined, ...settings };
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
