import { readOwner } from '../../coordination/owner-ids.js';
import type { Cluster } from '../cluster.js';
import type { Peer } from '../declaration.js';
import { iso } from '../reports.js';
import type { Scheduler } from '../scheduler.js';
import { isLive, type OpenRun } from '../state/task-state.js';
import { disagreementsIn } from './replica-disagreements.js';
import type { ReplicaRow, ReplicaRun } from './row-types.js';
import { describeRun, type StoredRuns, storedRunsOf } from './running.js';
import { openRunsIn, readTasks } from './task-reading.js';

type NamedRun = OpenRun & { readonly name: string };

/** The live replicas of all stores, as last seen, in order of joining. It reads every task's record. */
export async function replicaRows(scheduler: Scheduler): Promise<ReplicaRow[]> {
  const runs = await liveRuns(scheduler);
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
      const stored = storedRunsOn(id, scheduler.clusters[0]!);
      rows.set(id, {
        id,
        host: heartbeat.host,
        pid: heartbeat.pid,
        environment: profile.environment,
        role: profile.role,
        startedAt: iso(heartbeat.startedAt),
        seenAt: iso(heartbeat.seenAt),
        tasks: [...(inOtherStores?.tasks ?? []), ...declarations.keys()],
        running: [...ofTasks, ...stored.oldest].sort(byStartTime),
        runningCount: ofTasks.length + stored.count,
        disagreements: [...(inOtherStores?.disagreements ?? []), ...disagreementsOf(member)],
        isSelf: id === cluster.replica.id,
      });
    }
  }
  return [...rows.values()];
}

/** Whether any live replica starts a task or stored schedule, as last seen. An API server has none. */
export function hasScheduler(clusters: readonly Cluster[]): boolean {
  const members = clusters.flatMap(({ replica }) => replica.view.members);
  return members.some(
    ({ profile, declarations }) =>
      profile.role !== 'observer' && declarations.size + (profile.handlers?.length ?? 0) > 0,
  );
}

async function liveRuns(scheduler: Scheduler): Promise<NamedRun[]> {
  const reading = scheduler.clusters.map(async (cluster) => {
    const tasks = scheduler.tasks().filter((task) => task.cluster === cluster);
    const readings = await readTasks(cluster, tasks);
    const now = cluster.session.now();
    return tasks.flatMap(({ name }, index) =>
      openRunsIn(readings[index]!.parts)
        .filter((run) => isLive(run, now))
        .map((run) => ({ ...run, name })),
    );
  });
  return (await Promise.all(reading)).flat();
}

/** No read of the index could find these among all that are due, so each replica tells of its own. */
function storedRunsOn(id: string, cluster: Cluster): StoredRuns {
  const { replica } = cluster;
  const told = replica.view.members.find((member) => member.id === id)?.heartbeat.activity;
  const runs = id === replica.id ? storedRunsOf(cluster) : (told as StoredRuns | undefined);
  return runs ?? { count: 0, oldest: [] };
}

function byStartTime(one: ReplicaRun, other: ReplicaRun): number {
  return Date.parse(one.startedAt) - Date.parse(other.startedAt);
}

/** A crontab's replica stands for all of its processes, which have ids of their own. */
function runnerOf(run: NamedRun, members: readonly Peer[]): Peer | undefined {
  const { processId } = readOwner(run.owner);
  const isItsCrontab = ({ profile, heartbeat, declarations }: Peer): boolean =>
    profile.role === 'crontab' && heartbeat.host === run.host && declarations.has(run.name);
  return members.find(({ id }) => id === processId) ?? members.find(isItsCrontab);
}
