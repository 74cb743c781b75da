import { ALL_PARTITIONS } from '../stores/partitions.js';
import type { Cluster } from './cluster.js';
import type { Backlog } from './telemetry.js';

/** For each handler, the stored schedules that are due and that no replica has taken up. */
export async function readStoredBacklog(cluster: Cluster): Promise<Backlog[]> {
  const { session, switches, handlers } = cluster;
  // An app that has never stored a schedule may have no index, or no table for it.
  if (!switches.record.value?.hasStoredSchedules) return [];
  const reading = (await handlers.catalog.names()).map(async (name) => {
    const { collection } = handlers.get(name);
    const { nextScore = Infinity, now } = await session.askIndex('read', (index) =>
      index.scan(collection, { partitions: ALL_PARTITIONS, through: 0, limit: 0 }),
    );
    if (nextScore > now) return { name, count: 0, longestWaitMs: 0 };
    const { count } = await session.askIndex('read', async (index) => ({
      count: await index.count(collection, { through: now }),
      now: undefined,
    }));
    return { name, count, longestWaitMs: now - nextScore };
  });
  return Promise.all(reading);
}
