import { readLeaders } from '../../coordination/leaders.js';
import { readOwner } from '../../coordination/owner-ids.js';
import { SECOND } from '../../support/duration.js';
import type { Cluster } from '../cluster.js';
import type { Peer } from '../declaration.js';
import { disagreementsIn } from '../disagreements/differences.js';
import { standsBack } from '../disagreements/production.js';
import { iso } from '../reports.js';
import type { Scheduler } from '../scheduler.js';
import { isLive, type OpenRun } from '../state/task-state.js';
import type { ReplicaRow } from './row-types.js';
import { type Activity, activityOf, describeRun } from './running.js';
import { openRunsIn, readTasks } from './task-reading.js';

type NamedRun = OpenRun & { readonly name: string };

/** Heartbeats are four seconds apart. */
const SILENT_AFTER_MS = 6 * SECOND;

/** The live replicas of all stores, as last seen, in order of joining. It reads every task's record. */
export async function replicaRows(scheduler: Scheduler): Promise<ReplicaRow[]> {
  const [runs, leaders] = await Promise.all([liveRuns(scheduler), readLeaders(scheduler.runtime)]);
  const rows = new Map<string, ReplicaRow>();
  for (const cluster of scheduler.clusters) {
    const { members } = cluster.replica.view;
    const disagreementsOf = disagreementsIn(cluster);
    for (const member of members) {
      const { id, heartbeat, profile, declarations } = member;
      const inOtherStores = rows.get(id);
      const ofTasks = runs
        .filter((run) => runnerOf(run, members) === member)
        .map((run) => describeRun(run, { name: run.name }));
      const { count = 0, oldest = [], jobs = 0 } = activityOn(id, scheduler.clusters[0]!) ?? {};
      rows.set(id, {
        id,
        host: heartbeat.host,
        pid: heartbeat.pid,
        environment: profile.environment,
        role: profile.role,
        status: inOtherStores?.status === 'scheduling' ? 'scheduling' : statusOf(member, cluster),
        startedAt: iso(heartbeat.startedAt),
        seenAt: iso(heartbeat.seenAt),
        tasks: [...(inOtherStores?.tasks ?? []), ...declarations.keys()],
        leads: leaders.filter(({ replica }) => replica === id).map(({ name }) => name),
        running: [...ofTasks, ...oldest].sort((a, b) => a.startedAt.localeCompare(b.startedAt)),
        runningCount: ofTasks.length + count,
        activeJobs: jobs,
        disagreements: [...(inOtherStores?.disagreements ?? []), ...disagreementsOf(member)],
        isSelf: id === cluster.replica.id,
      });
    }
  }
  return [...rows.values()];
}

/** Whether any live replica starts a task or stored schedule, as last seen. An API server has none. */
export function hasScheduler(clusters: readonly Cluster[]): boolean {
  return clusters.some(({ replica: { view } }) =>
    view.members.some((member) => isScheduling(member, view.members)),
  );
}

function isScheduling({ profile, declarations }: Peer, members: readonly Peer[]): boolean {
  const startsTask = [...declarations.values()].some(
    ({ name, status }) => status === 'active' && !standsBack(profile, members, { task: name }),
  );
  return profile.role !== 'observer' && (startsTask || Boolean(profile.handlers?.length));
}

function statusOf(member: Peer, { session, replica }: Cluster): ReplicaRow['status'] {
  const { profile, heartbeat } = member;
  const keepsBeating = profile.role !== 'crontab' && session.store.scope !== 'process';
  if (keepsBeating && replica.view.at - heartbeat.seenAt > SILENT_AFTER_MS) return 'silent';
  if (profile.role === 'observer') return 'timers-off';
  return isScheduling(member, replica.view.members) ? 'scheduling' : 'idle';
}

async function liveRuns(scheduler: Scheduler): Promise<NamedRun[]> {
  const reading = scheduler.clusters.map(async (cluster) => {
    const tasks = scheduler.tasks().filter((task) => task.cluster === cluster);
    const readings = await readTasks(cluster, tasks);
    const now = cluster.session.now();
    return readings.flatMap(({ task: { name }, parts }) =>
      openRunsIn(parts)
        .filter((run) => isLive(run, now))
        .map((run) => ({ ...run, name })),
    );
  });
  return (await Promise.all(reading)).flat();
}

/** No read of the index could find these among all that are due, so each replica tells of its own. */
function activityOn(id: string, { replica, leases, runtime }: Cluster): Activity | undefined {
  if (id === replica.id) return activityOf(leases.all(), runtime.workload.countJobs());
  return replica.view.members.find((member) => member.id === id)?.heartbeat.activity as Activity;
}

/** A crontab's replica stands for all of its processes, which have ids of their own. */
function runnerOf(run: NamedRun, members: readonly Peer[]): Peer | undefined {
  const { processId } = readOwner(run.owner);
  const isItsCrontab = ({ profile, heartbeat, declarations }: Peer): boolean =>
    profile.role === 'crontab' && heartbeat.host === run.host && declarations.has(run.name);
  return members.find(({ id }) => id === processId) ?? members.find(isItsCrontab);
}
