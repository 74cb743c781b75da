import type { StoreScheduler } from './store-scheduler.js';
import type { Backlog } from './telemetry.js';

/** For each handler, the stored schedules that are due and that no replica has taken up. */
export async function readStoredBacklog({
  cluster,
  handlers,
}: Pick<StoreScheduler, 'cluster' | 'handlers'>): Promise<Backlog[]> {
  // An app that has never stored a schedule may have no index, or no table for it.
  if (!cluster.switches.record.value?.hasStoredSchedules) return [];
  const reading = (await handlers.catalog.names()).map(async (name) => {
    const handler = handlers.get(name);
    const { dueAt, now } = await handler.firstDue();
    if (dueAt > now) return { name, count: 0, longestWaitMs: 0 };
    return { name, count: await handler.count(now), longestWaitMs: now - dueAt };
  });
  return Promise.all(reading);
}
