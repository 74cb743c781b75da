import type { Queue } from 'bullmq';
import type { Runtime } from '../../coordination/runtime.js';
import { readLineName } from './labels.js';
import type { PublishedPolicy } from '../policy-table.js';
import { openLines } from './open-lines.js';

/** One long line of jobs. It is safe to send as JSON. Times are epoch milliseconds. */
export interface LineRow {
  readonly queue: string;
  readonly policy: string;
  readonly id: string;
  readonly length: number;
  readonly waitsFor: 'slot' | 'rate' | 'pause' | 'delay' | 'worker';
  readonly firstJobId: string;
  readonly waitingSince: number;
  readonly opensAt: number | null;
  readonly seenAt: number;
}

/** All the lines of one queue together. */
export interface WaitingRow {
  readonly queue: string;
  readonly jobs: number;
  readonly waitingSince: number | null;
}

/** Each app's queues that have lines. */
export const queuesWithLines = new WeakMap<Runtime, () => Queue[]>();

export async function readLines(runtime: Runtime): Promise<LineRow[]> {
  return (await Promise.all((queuesWithLines.get(runtime)?.() ?? []).map(longestOf))).flat();
}

export function readWaiting(runtime: Runtime): Promise<WaitingRow[]> {
  const rows = (queuesWithLines.get(runtime)?.() ?? []).map(async (queue) => {
    const [{ waiting }, [longest]] = await Promise.all([
      openLines(queue).run('summary', {}),
      longestOf(queue),
    ]);
    return { queue: queue.name, jobs: waiting, waitingSince: longest?.waitingSince ?? null };
  });
  return Promise.all(rows);
}

async function longestOf(queue: Queue): Promise<LineRow[]> {
  const store = openLines(queue);
  const policies = JSON.parse(
    (await store.run('summary', {})).policies ?? '[]',
  ) as PublishedPolicy[];
  const { names = [] } = await store.run('list', { offset: 0, limit: 10 });
  const rows = names.map(async (name): Promise<LineRow[]> => {
    const {
      holders: [holder] = [],
      nextId,
      length,
      closed,
      closedUntil,
    } = await store.run('read', { name });
    const job = await queue.getJob(holder?.id ?? nextId ?? '');
    if (!job) return [];
    const { policyKey, id } = readLineName(name);
    const policy = policies.find(({ lineKey }) => lineKey === policyKey)?.label ?? policyKey;
    const held = holder?.isRunning ? 'slot' : holder?.dueAt ? 'delay' : 'worker';
    const waitsFor = closed === 'rate' ? 'rate' : closed === 'breaker' ? 'pause' : held;
    const times = { waitingSince: job.timestamp, opensAt: closedUntil ?? null, seenAt: Date.now() };
    return [{ queue: queue.name, policy, id, length, waitsFor, firstJobId: job.id!, ...times }];
  });
  return (await Promise.all(rows)).flat();
}
