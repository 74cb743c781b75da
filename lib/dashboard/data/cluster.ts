import { messageOf } from '../../support/text.js';
import { hasScheduler } from '../../tasks/registry/replica-rows.js';
import type { Failures, Scheduler } from '../../tasks/scheduler.js';
import type { Cluster } from '../api-types.js';

/** The cluster-wide switches and the health of the stores, after a refresh with those `failures`. */
export function describeCluster(scheduler: Scheduler, failures: Failures): Cluster {
  const clusters = scheduler.clustersInUse();
  const answering = clusters.filter((cluster) => !failures.has(cluster));
  const switches = answering.map((cluster) => cluster.switches.record.value);
  const outages = clusters
    .filter((one) => failures.has(one))
    .map((one) => messageOf(failures.get(one)));
  const { namespace, store } = scheduler.runtime.settings;
  return {
    namespace,
    store: store.name,
    now: storeTime(scheduler),
    paused: switches.some((record) => record?.paused),
    maintenance: switches.some((record) => record?.maintenance),
    isIdle: failures.size === 0 && !hasScheduler(scheduler.clusters),
    outages,
  };
}

export function storeTime(scheduler: Scheduler): number {
  return Math.floor(scheduler.runtime.backend().session.now());
}
