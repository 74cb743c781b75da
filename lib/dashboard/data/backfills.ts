import { readPeriod } from '../../calendar/typed-dates.js';
import { readZone } from '../../calendar/zone.js';
import { backfillOf, type BackfillRange } from '../../tasks/registry/backfill.js';
import { iso } from '../../tasks/reports.js';
import type { Task } from '../../tasks/task.js';
import type { BackfillPlan } from '../api-types.js';
import { readText } from './query.js';

/** The range of a form, whose dates are in the task's zone unless they name their own. */
export function typedRange({ calendar, cluster }: Task, query: URLSearchParams): BackfillRange {
  const [zone, now] = [readZone(calendar.timezone), Math.floor(cluster.session.now())];
  const from = readPeriod('"From"', readText(query, 'from'), zone, now).first;
  const { first, last } = readPeriod('"To"', readText(query, 'to').trim() || 'now', zone, now);
  // A day or month that is under way counts as far as it has got.
  return { from: new Date(from), to: new Date(first <= now ? Math.min(last, now) : last) };
}

/** What a backfill of that range would run. It stores nothing, and refuses as the backfill would. */
export function planBackfill(task: Task, query: URLSearchParams): BackfillPlan {
  const { from, to, total } = backfillOf(task, typedRange(task, query));
  return { from: iso(from), to: iso(to), total };
}
