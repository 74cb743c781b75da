import { SchedulingError } from '../../support/errors.js';
import type { Cluster } from '../cluster.js';
import { type Peer, type Profile, runsHandler, runsTask } from '../declaration.js';

// Two deployments of one app have the same default namespace. On one store, any other environment
// leaves to production whatever a live replica of production runs.

/** A task, or the stored schedules of a handler. */
type Work = { readonly task: string } | { readonly handler: string };

export const SEPARATE =
  'Give each its own "namespace" or, if they are meant to share, name the same one.';

export function isProduction({ profile }: { profile: Profile }): boolean {
  return profile.environment === 'production';
}

export function yieldsToProduction(profile: Profile): boolean {
  return !profile.isNamespaceExplicit && !isProduction({ profile });
}

/** Leaves out the replicas that must stand back, if one of production is among them. */
export function productionFirst<T extends { profile: Profile }>(willing: T[]): T[] {
  if (!willing.some(isProduction)) return willing;
  return willing.filter(({ profile }) => !yieldsToProduction(profile));
}

/** Whether a replica with this profile must leave that `work` alone or, with none, the switches of all. */
export function standsBack(profile: Profile, peers: readonly Peer[], work?: Work): boolean {
  const runsIt = (peer: Peer): boolean =>
    !work || ('task' in work ? runsTask(peer, work.task) : runsHandler(peer, work.handler));
  return yieldsToProduction(profile) && peers.some((peer) => isProduction(peer) && runsIt(peer));
}

/** `standsBack`, for this process. */
export function isProductions(
  { profile, replica }: Pick<Cluster, 'profile' | 'replica'>,
  work?: Work,
): boolean {
  return standsBack(profile, replica.view.members, work);
}

/** For before a pause, an edit or the like. Staging has tenants of its own, whose ids would overwrite production's. */
export async function refuseIfProductions(cluster: Cluster, work?: Work): Promise<void> {
  await cluster.replica.firstView();
  refuseIfKnownProductions(cluster, work);
}

/** The same by what this process knows already, for a caller that must not wait for the store. */
export function refuseIfKnownProductions(cluster: Cluster, work?: Work): void {
  const { profile, runtime } = cluster;
  if (!isProductions(cluster, work)) return;
  const what = !work
    ? 'its tasks'
    : 'task' in work
      ? `"${work.task}"`
      : `the schedules of "${work.handler}"`;
  throw new SchedulingError(
    'NAMESPACE_CONFLICT',
    `Production has ${what} under the same default namespace "${runtime.settings.namespace}", and ` +
      `this process's environment is "${profile.environment}". Set NODE_ENV=production to act for ` +
      `production. Or: ${SEPARATE}`,
  );
}
