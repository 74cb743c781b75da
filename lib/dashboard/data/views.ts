import type { JobPolicies } from '../../nest/jobs/index.js';
import { ScheduleRegistry } from '../../tasks/registry/schedule-registry.js';
import { taskRows } from '../../tasks/registry/task-rows.js';
import type { Failures, Scheduler } from '../../tasks/scheduler.js';
import { isOutage } from '../../support/errors.js';
import type { PoliciesView, TasksView, TaskView, TimelineView } from '../api-types.js';
import { storeTime } from './cluster.js';
import { recentRuns } from './recent-runs.js';
import { stateOf, TaskPages } from './task-pages.js';
import { SLOT_MS, Timeline } from './timeline.js';

export type Views = Record<string, (query: URLSearchParams, failures: Failures) => Promise<object>>;

/** What each screen of the page reads. */
export function createViews(scheduler: Scheduler, policies: JobPolicies): Views {
  const registry = new ScheduleRegistry(scheduler);
  const pages = new TaskPages(scheduler);
  let latest: Timeline | undefined;

  function currentTimeline(): Timeline {
    const start = Timeline.startAt(storeTime(scheduler));
    return latest?.start === start ? latest : (latest = new Timeline(start));
  }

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
        due: timeline.due(task.calendar),
      }));
      const load = await timeline.load(matching);
      return { ...page, start: timeline.start, slotMs: SLOT_MS, load };
    },

    async task(query, failures): Promise<TaskView> {
      const name = query.get('task') ?? '';
      const task = scheduler.find(name, failures);
      const row = (await taskRows([task], failures))[0]!;
      return {
        task: stateOf(task, row),
        nextRuns: registry.nextRuns(name, { count: 3 }).map((date) => date.toISOString()),
        history: row.storeError ? [] : await registry.history(name),
      };
    },

    async policies(): Promise<PoliciesView> {
      try {
        return { policies: await policies.list() };
      } catch (error) {
        if (isOutage(error)) return { policies: null };
        throw error;
      }
    },
  };
}
