import { hashOf } from '../../coordination/keys.js';
import { ALL_PARTITIONS, PARTITIONS } from '../../stores/partitions.js';
import type { Cluster } from '../cluster.js';
import { runsHandler } from '../declaration.js';
import { productionFirst } from '../disagreements/production.js';
import { BACKUPS, rankFrom, takesWork } from '../dispatch/assignment.js';

/** The partitions of a handler's schedules that one replica takes first, and those that it backs up. */
export interface Share {
  readonly own: readonly number[];
  readonly backedUp: readonly number[];
}

/** Deals the partitions out as `assign` does tasks, among the replicas that run the handler. */
export function shareOf(handler: string, cluster: Cluster): Share {
  const { profile, replica } = cluster;
  const willing = replica.view.members
    .map((member) => (member.id === replica.id ? { id: member.id, profile } : member))
    .filter((member) => member.profile.role === 'scheduler' && runsHandler(member, handler));
  const runners = productionFirst(willing).filter(takesWork);
  const position = runners.findIndex(({ id }) => id === replica.id);
  if (position === -1) return { own: [], backedUp: [] };
  const start = hashOf(handler);
  const rankIn = (partition: number): number =>
    rankFrom(
      start + Math.floor((partition * runners.length) / PARTITIONS),
      position,
      runners.length,
    );
  return {
    own: ALL_PARTITIONS.filter((partition) => rankIn(partition) === 0),
    backedUp: ALL_PARTITIONS.filter(
      (partition) => rankIn(partition) > 0 && rankIn(partition) <= BACKUPS,
    ),
  };
}

/** Whether any live replica starts the handler's schedules when they are due. */
export function isScheduled(handler: string, cluster: Cluster): boolean {
  return [cluster, ...cluster.peers()].some((replica) => runsHandler(replica, handler));
}
