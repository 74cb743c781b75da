import { keepCalling, liveMegabytes } from './shared/meters.js';
import { bootQueueApp, type Policy, type QueueAppOptions } from './shared/queue-app.js';
import { irregularTexts, seededRandom } from './shared/random.js';
import { serve } from './shared/serve.js';

export type ProducerProgram = typeof open;

export interface Traffic {
  readonly policy: Policy;
  readonly callers: number;
  readonly ids: '10 ids' | 'distinct ids' | 'long ids, 4 kB payloads';
}

const HOUR_MS = 3_600_000;
const VARIANTS = 1009;
const ORDER_LINES = Array.from({ length: 90 }, (_, line) => ({
  sku: `product-${line}`,
  quantity: line,
  gift: false,
}));

async function open(options: QueueAppOptions) {
  const { queue, dispatch } = await bootQueueApp(options, { debounceMs: HOUR_MS });
  const random = seededRandom('hot ids');
  const hotIds = Array.from({ length: VARIANTS }, () => `product-${random.below(10)}`);
  const texts = irregularTexts(VARIANTS);
  let sequence = 0;

  const payloads = {
    '10 ids': () => ({ id: hotIds[sequence % VARIANTS]!, sequence }),
    'distinct ids': () => ({ id: `product-${sequence}`, sequence }),
    'long ids, 4 kB payloads': () => ({
      id: `${texts[sequence % VARIANTS]}/${sequence}`,
      sequence,
      details: ORDER_LINES,
    }),
  };

  async function countWrongPayloads(expected: Map<string, number>) {
    const jobs = await queue.getJobs(['waiting', 'delayed'], 0, expected.size);
    return jobs.filter(({ data }) => data.sequence !== expected.get(data.id)).length;
  }

  return {
    /** Expects an empty queue. */
    async dispatch({ policy, callers, ids }: Traffic, bound: { ms?: number; limit?: number }) {
      const isHot = ids === '10 ids';
      // Of each hot id, unique must keep the first payload and debounce the last.
      const kept = new Map<string, number>();
      const throughput = await keepCalling({ callers, ...bound }, () => {
        sequence++;
        const data = payloads[ids]();
        if (isHot && (policy === 'debounce' || !kept.has(data.id))) kept.set(data.id, sequence);
        return dispatch(policy, data);
      });
      const surplus = (await queue.count()) - (isHot ? kept.size : throughput.calls);
      const mistakes = {
        'jobs missing': -surplus,
        'jobs too many': surplus,
        'wrong payloads kept': isHot ? await countWrongPayloads(kept) : 0,
      };
      return { ...throughput, mistakes };
    },

    /** Expects a new process, since it reports the peak of its whole life. */
    async addBulk(policy: Policy, count: number) {
      const jobs = Array.from({ length: count }, (_, sequence) => ({
        name: policy,
        data: { id: `product-${sequence}`, sequence },
      }));
      const timed = await keepCalling({ callers: 1, limit: 1 }, () => queue.addBulk(jobs));
      const peakMegabytes = process.resourceUsage().maxRSS / 1000;
      return { ...timed, peakMegabytes, stored: await queue.count() };
    },

    liveMegabytes,
  };
}

serve(open);
