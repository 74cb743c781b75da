import type { Cluster } from '../cluster.js';
import { iso } from '../reports.js';
import type { ReplicaRow } from './row-types.js';

/** The live replicas of all stores, as last seen, in order of joining. */
export function replicaRows(clusters: readonly Cluster[]): ReplicaRow[] {
  const rows = new Map<string, ReplicaRow>();
  for (const { replica } of clusters) {
    for (const { id, heartbeat, profile, declarations } of replica.view.members) {
      rows.set(id, {
        id,
        host: heartbeat.host,
        pid: heartbeat.pid,
        environment: profile.environment,
        role: profile.role,
        startedAt: iso(heartbeat.startedAt),
        seenAt: iso(heartbeat.seenAt),
        tasks: [...(rows.get(id)?.tasks ?? []), ...declarations.keys()],
        isSelf: id === replica.id,
      });
    }
  }
  return [...rows.values()];
}
