import { rangeOver, readPeriod } from '../../calendar/typed-dates.js';
import { readZone } from '../../calendar/zone.js';
import { backfillOf, type BackfillRange } from '../../tasks/registry/backfill.js';
import { iso } from '../../tasks/reports.js';
import type { Task } from '../../tasks/task.js';
import type { BackfillPlan } from '../api-types.js';
import { readText } from './query.js';

/** The range of a form, whose dates are in the task's zone unless they name their own. */
export function typedRange({ calendar, cluster }: Task, query: URLSearchParams): BackfillRange {
  const [zone, now] = [readZone(calendar.timezone), Math.floor(cluster.session.now())];
  const start = readPeriod('"From"', readText(query, 'from'), zone, now);
  const end = readPeriod('"To"', readText(query, 'to').trim() || 'now', zone, now);
  return rangeOver(start, end, now);
}

/** What a backfill of that range would run. It stores nothing, and refuses as the backfill would. */
export function planBackfill(task: Task, query: URLSearchParams): BackfillPlan {
  const { from, to, total } = backfillOf(task, typedRange(task, query));
  return { from: iso(from), to: iso(to), total };
}
