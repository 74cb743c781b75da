import { startProgram } from '../harness/processes.js';
import type { Bench, Case, Contestant, Measure, Scenario } from '../harness/scenario.js';
import type { StoredProgram } from '../programs/stored.js';
import { HEAP_METHOD, HEAP_METRICS, heapValues } from './shared/heap.js';
import { rateMetrics, sampleOf, warmedUp } from './shared/throughput.js';

const WEIGHINGS = 8;

export const rules: Scenario = {
  name: 'rules',
  title: 'Recurrence rules',
  method:
    'Each tenant gets a daily, weekly, monthly or yearly rule of its own, which began ten years ' +
    'ago. The peer is this library with the cron schedules of the stored scenario, on the same ' +
    `Redis. ${HEAP_METHOD}`,
  tables: ['ratios', 'figures'],
  cases: (bench) => [setCase(bench), drainCase(bench), memoryCase(bench)],
};

function start({ redis }: Bench, hasRules: boolean) {
  const place = { store: 'redis', url: redis.url } as const;
  return startProgram<StoredProgram>('stored', { ...place, library: 'ours', hasRules });
}

function bothKinds(prepare: (hasRules: boolean) => Promise<Measure>): Contestant[] {
  return [
    { name: 'rules', isOurs: true, prepare: () => prepare(true) },
    { name: 'cron schedules', prepare: () => prepare(false) },
  ];
}

function setCase(bench: Bench): Case {
  const contestants = bothKinds(async (hasRules) => {
    const program = await start(bench, hasRules);
    return warmedUp(bench, async (ms) => ({ ...(await program.set(ms)), mistakes: {} }));
  });
  return { name: 'set, 64 callers', rounds: 3, metrics: rateMetrics(0.5), contestants };
}

function drainCase(bench: Bench): Case {
  const due = bench.size(100_000, 1000);
  const contestants = bothKinds(async (hasRules) => async () => {
    const program = await start(bench, hasRules);
    await program.makeDue(due);
    return sampleOf(bench, () => program.drain(due)).finally(program.exit);
  });
  const name = `${due.toLocaleString('en')} due at once`;
  return { name, rounds: 1, metrics: rateMetrics(0.5), contestants };
}

function memoryCase(bench: Bench): Case {
  const count = bench.size(100_000, 1000);
  async function measure() {
    const program = await start(bench, true);
    const megabytes = [];
    while (megabytes.length < WEIGHINGS) {
      megabytes.push(await program.weighAfter(count / WEIGHINGS));
    }
    await program.exit();
    return { values: heapValues(megabytes) };
  }
  const contestants = [{ name: 'rules', isOurs: true, prepare: async () => measure }];
  const name = `Memory while ${count.toLocaleString('en')} are set`;
  return { name, rounds: 1, metrics: HEAP_METRICS, contestants };
}
