import { type SchedulingStore, SchedulingModule } from 'nestjs-scheduling';
import { redisStore } from 'nestjs-scheduling/redis';
import { taskProvider } from './schedulers/ours.js';
import { tasksOf } from './schedulers/workload.js';
import { bootApp } from './shared/app.js';
import { sleepUntil } from './shared/meters.js';
import { serve } from './shared/serve.js';

export type FleetProgram = typeof open;

export interface FleetOptions {
  readonly url: string;
  readonly replicas: number;
  readonly tasks: number;
  readonly periodSeconds: number;
}

type Calls = Record<'reads' | 'writes' | 'heartbeats', number>;

/** Many replicas in one process, each of them an app with a connection of its own. */
async function open({ url, replicas, tasks, periodSeconds }: FleetOptions) {
  const calls: Calls = { reads: 0, writes: 0, heartbeats: 0 };
  const runs: { replica: number; task: number; scheduledAt: number }[] = [];
  const specs = tasksOf({ count: tasks, rhythm: periodSeconds });
  const apps: Awaited<ReturnType<typeof bootApp>>[] = [];
  for (let replica = 0; replica < replicas; replica++) {
    const scheduling = SchedulingModule.forRoot({ store: counted(redisStore(url), calls) });
    const provider = taskProvider(specs, ({ index }, scheduledAt) => {
      runs.push({ replica, task: index, scheduledAt });
    });
    apps.push(await bootApp({ imports: [scheduling], providers: [provider] }));
  }

  return {
    /** The store calls from `from` to `to`, and the runs that were due then. It stops the fleet. */
    async watch(from: number, to: number) {
      await sleepUntil(from);
      Object.assign(calls, { reads: 0, writes: 0, heartbeats: 0 });
      await sleepUntil(to);
      const made = { ...calls };
      await Promise.all(apps.map((app) => app.close()));
      return {
        ...made,
        runs: runs.filter((run) => run.scheduledAt >= from && run.scheduledAt < to),
      };
    },
  };
}

/** A call that names a replica's own key is a heartbeat. Every other is put down to the runs. */
function counted(store: SchedulingStore, calls: Calls): SchedulingStore {
  function count<Reply>(kind: keyof Calls, keys: readonly string[], reply: Reply): Reply {
    calls[keys.some((key) => key.includes(':replica:')) ? 'heartbeats' : kind]++;
    return reply;
  }
  return {
    name: store.name,
    scope: store.scope,
    read: (keys) => count('reads', keys, store.read(keys)),
    swap: (key, ...rest) => count('writes', [key], store.swap(key, ...rest)),
    write: (key, ...rest) => count('writes', [key], store.write(key, ...rest)),
    close: async () => store.close?.(),
  };
}

serve(open);
