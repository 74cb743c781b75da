import { setTimeout as delay } from 'node:timers/promises';
import { startRedis } from '../support/redis-server.js';
import { check, CHECKS } from './checker/index.js';
import { readHistory, recorderIn } from './history.js';
import { Child, prepareDirectory } from './processes.js';
import type { Outcome } from './run.js';

const SKEW_MS = 300;

/** Runs two replicas of the usual recipe, with no fault but their skew, and judges them alike. */
export async function runUsualRecipe(ticks: number): Promise<Outcome> {
  const directory = await prepareDirectory();
  const record = recorderIn(directory);
  const workload = { tasks: [{ name: 'recipe', periodMs: 1000, longestMs: 10 }], locks: [] };
  const server = await startRedis();
  const settings = { directory, store: 'redis', url: server.url, workload } as const;
  const replicas = [0, -SKEW_MS].map((skewMs) => new Child('recipe', settings, record, skewMs));
  try {
    await Promise.all(replicas.map((replica) => replica.booted));
    record({ type: 'healed' });
    await delay(ticks * 1000);
  } finally {
    await Promise.all(replicas.map((replica) => replica.stop('SIGKILL')));
    await server.stop();
  }
  return { ...check(readHistory(directory), workload, CHECKS), directory };
}
