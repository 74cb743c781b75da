import type { SwitchRecord } from '../../locks/tasks/switches.js';
import type { Scheduler } from '../../scheduler/scheduler.js';
import { messageOf } from '../../support/text.js';
import type { Cluster } from '../api-types.js';

/** The cluster-wide switches and the health of the stores, in one read for each store. */
export async function readCluster(scheduler: Scheduler): Promise<Cluster> {
  const outages: string[] = [];
  const noteOutage = (error: unknown): undefined => void outages.push(messageOf(error));
  const switches: (SwitchRecord | undefined)[] = await Promise.all(
    scheduler.allSwitches().map(({ record }) => record.read().catch(noteOutage)),
  );
  const { namespace, store } = scheduler.runtime.settings;
  return {
    namespace,
    store: store.name,
    now: storeTime(scheduler),
    paused: switches.some((record) => record?.paused),
    maintenance: switches.some((record) => record?.maintenance),
    outages,
  };
}

export function storeTime(scheduler: Scheduler): number {
  return Math.floor(scheduler.runtime.backend().session.now());
}
