import type { ListedPolicy } from '../../jobs/collapse-reporter.js';
import type { JobReports } from '../../nest/jobs/index.js';
import type { OutboxTable } from '../../outbox/table.js';
import type { SteeredQueues } from '../../steering/queues.js';
import { hasRunner } from '../../tasks/dispatch/assignment.js';
import { ScheduleRegistry } from '../../tasks/registry/schedule-registry.js';
import { taskRows } from '../../tasks/registry/task-rows.js';
import type { Failures, Scheduler } from '../../tasks/scheduler.js';
import type { Task } from '../../tasks/task.js';
import { show } from '../../support/text.js';
import type {
  OutboxView,
  PoliciesView,
  ReplicasView,
  TasksView,
  TaskView,
  TimelineView,
} from '../api-types.js';
import { Refusal } from '../http/reply.js';
import { planBackfill } from './backfills.js';
import { describeCluster, storeTime } from './cluster.js';
import { LineViews } from './lines.js';
import { historyView, recentRuns } from './recent-runs.js';
import { StoredViews } from './stored.js';
import { stateOf, TaskPages } from './task-pages.js';
import { SLOT_MS, Timeline } from './timeline.js';

type View = (query: URLSearchParams, failures: Failures) => object | Promise<object>;

export type Views = Record<string, View>;

const MOST_RUNS_SHOWN = 20;

/** What each screen of the page reads. */
export function createViews(
  scheduler: Scheduler,
  policies: JobReports,
  queues: SteeredQueues,
  outbox?: OutboxTable,
): Views {
  const registry = new ScheduleRegistry(scheduler);
  const pages = new TaskPages(scheduler);
  const stored = new StoredViews(scheduler);
  const lines = new LineViews(queues);
  let latest: Timeline | undefined;

  function currentTimeline(): Timeline {
    const start = Timeline.startAt(storeTime(scheduler));
    return latest?.start === start ? latest : (latest = new Timeline(start));
  }

  function taskOf(query: URLSearchParams, failures: Failures): Task {
    const name = query.get('task') ?? '';
    // A task goes with the last replica that declares it, which is worse news than a wrong name.
    if (!scheduler.get(name) && describeCluster(scheduler, failures).isIdle) {
      throw new Refusal(404, `Nothing is scheduling, and no live replica declares ${show(name)}.`);
    }
    return scheduler.find(name, failures);
  }

  /** A store that has just failed is not asked again, which could take seconds more. */
  const inDefaultStore =
    (view: View): View =>
    (query, failures) => {
      const [cluster] = scheduler.clusters;
      if (failures.has(cluster!)) throw failures.get(cluster!);
      return view(query, failures);
    };

  return {
    async tasks(query, failures): Promise<TasksView> {
      const { page } = await pages.read(query, failures, async (task, row) => ({
        recent: await recentRuns(task, row),
      }));
      return page;
    },

    async timeline(query, failures): Promise<TimelineView> {
      const timeline = currentTimeline();
      const { page, matching } = await pages.read(query, failures, (task) => ({
        due: hasRunner(task) ? timeline.due(task.calendar) : [],
      }));
      const load = await timeline.load(matching.filter(hasRunner), storeTime(scheduler));
      return { ...page, start: timeline.start, slotMs: SLOT_MS, load };
    },

    async task(query, failures): Promise<TaskView> {
      const task = taskOf(query, failures);
      const row = (await taskRows([task], failures))[0]!;
      const history = row.storeError ? [] : await registry.history(task.name);
      return {
        task: stateOf(task, row),
        nextRuns: registry.nextRuns(task.name, { count: 3 }).map((date) => date.toISOString()),
        ...historyView(history, row.timezone, query),
        canBackfill: !row.storeError && !task.declaration.rules.onEveryServer,
      };
    },

    'backfill-plan': (query, failures) => planBackfill(taskOf(query, failures), query),

    replicas: inDefaultStore(async (): Promise<ReplicasView> => {
      const rows = await registry.replicas();
      const { members } = scheduler.clusters[0]!.replica.view;
      const replicas = rows.map(({ tasks, running, ...row }) => ({
        ...row,
        taskCount: tasks.length,
        handlers: members.find(({ id }) => id === row.id)?.profile.handlers ?? [],
        running: running.slice(0, MOST_RUNS_SHOWN),
      }));
      return { replicas };
    }),

    handlers: inDefaultStore((query) => stored.handlers(query)),
    schedules: inDefaultStore((query) => stored.list(query)),
    schedule: inDefaultStore((query) => stored.one(query)),

    outbox: async (): Promise<OutboxView> => ({ backlog: (await outbox?.backlog()) ?? [] }),

    policies: inDefaultStore(async (): Promise<PoliciesView> => {
      const { members } = scheduler.clusters[0]!.replica.view;
      const ofReplicas = members.flatMap(({ profile }) => profile.jobPolicies ?? []);
      return { policies: await policies.list(ofReplicas as ListedPolicy[]) };
    }),

    limits: (query) => lines.list(query),
    line: (query) => lines.one(query),
  };
}
