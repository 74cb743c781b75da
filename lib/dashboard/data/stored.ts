import type { Cluster } from '../../tasks/cluster.js';
import type { Scheduler } from '../../tasks/scheduler.js';
import { isScheduled } from '../../tasks/stored/shares.js';
import type { StoredRow } from '../../tasks/stored/stored-rows.js';
import { StoredSchedules } from '../../tasks/stored/stored-schedules.js';
import { StoredTask } from '../../tasks/stored/stored-task.js';
import { MINUTE } from '../../support/duration.js';
import { UnknownTaskError } from '../../support/errors.js';
import { didYouMean, show } from '../../support/text.js';
import type {
  HandlerState,
  HandlersView,
  ScheduleState,
  SchedulesView,
  ScheduleView,
} from '../api-types.js';
import { PAGE_SIZE, pageOf, readFilter, readText } from './query.js';
import { markOf } from './recent-runs.js';

const FILTERS = { failing: 'failing', late: 'late' } as const;
/** Counting takes an SQL store longer the more there are, so a large total is kept for a while. */
const LARGE_TOTAL = { from: 10_000, keptMs: MINUTE };

/** The screens of stored schedules. No read takes longer the more schedules there are. */
export class StoredViews {
  private readonly schedules: StoredSchedules;
  private readonly cluster: Cluster;
  private readonly largeTotals = new Map<string, { total: number; at: number }>();

  constructor(private readonly scheduler: Scheduler) {
    this.schedules = new StoredSchedules(scheduler);
    this.cluster = scheduler.clusters[0]!;
  }

  async handlers(query: URLSearchParams): Promise<HandlersView> {
    const hasIndex = this.cluster.session.store.index !== undefined;
    const { items, ...paging } = pageOf(hasIndex ? await this.handlerNames() : [], query);
    const rows = await Promise.all(items.map((name) => this.handlerState(name)));
    return { rows, ...paging, hasIndex };
  }

  async list(query: URLSearchParams): Promise<SchedulesView> {
    const name = await this.readHandler(query);
    const [handler, { rows, next }] = await Promise.all([
      this.handlerState(name),
      this.find(name, query),
    ]);
    return { handler, rows: await Promise.all(rows.map((row) => this.stateOf(row))), next };
  }

  async one(query: URLSearchParams): Promise<ScheduleView> {
    const [handler, id] = [await this.readHandler(query), query.get('id') ?? ''];
    const row = await this.schedules.get(handler, id);
    if (!row) return { schedule: null, history: [] };
    const schedule = { ...(await this.stateOf(row)), data: row.data };
    return { schedule, history: await this.schedules.history(handler, id) };
  }

  private async find(handler: string, query: URLSearchParams): ReturnType<StoredSchedules['list']> {
    const only = readFilter(FILTERS, query);
    if (only === 'late') return this.schedules.list(handler, { only, limit: PAGE_SIZE });
    const after = query.get('after') ?? undefined;
    const list = (prefix: string): ReturnType<StoredSchedules['list']> =>
      this.schedules.list(handler, { only, prefix, after, limit: PAGE_SIZE });
    // Spaces can be part of an id, but more often they were pasted along with one.
    const typed = readText(query, 'search');
    const page = await list(typed);
    return page.rows.length > 0 || typed === typed.trim() ? page : list(typed.trim());
  }

  /** Those that have had schedules, and those that a live replica would run. */
  private async handlerNames(): Promise<string[]> {
    const { handlers } = this.scheduler;
    const { replica } = this.cluster;
    const handled = replica.view.members.flatMap(({ profile }) => profile.handlers ?? []);
    return [...new Set([...(await handlers.catalog.names()), ...handled])].sort();
  }

  private async readHandler(query: URLSearchParams): Promise<string> {
    const [name, names] = [readText(query, 'handler').trim(), await this.handlerNames()];
    if (names.includes(name)) return name;
    throw new UnknownTaskError(
      `There is no handler named ${show(name)}.${didYouMean(name, names)}`,
    );
  }

  private async handlerState(name: string): Promise<HandlerState> {
    const [all, failing, late] = await Promise.all([
      this.totalOf(name),
      this.schedules.count(name, { only: 'failing' }),
      this.schedules.count(name, { only: 'late' }),
    ]);
    return {
      name,
      isScheduled: isScheduled(name, this.cluster),
      all,
      isApproximate: all >= LARGE_TOTAL.from,
      failing,
      late,
    };
  }

  private async totalOf(name: string): Promise<number> {
    const now = this.cluster.runtime.clock.monotonic();
    const kept = this.largeTotals.get(name);
    if (kept && now - kept.at < LARGE_TOTAL.keptMs) return kept.total;
    const total = await this.schedules.count(name);
    if (total >= LARGE_TOTAL.from) this.largeTotals.set(name, { total, at: now });
    return total;
  }

  private async stateOf(row: StoredRow): Promise<ScheduleState> {
    const pausedByName = await this.isPausedByName(row);
    const isStranded = row.nextRunAt !== null && !isScheduled(row.handler, this.cluster);
    const unscheduled = isStranded ? 'no-scheduler' : null;
    const lastRun = row.lastRun && markOf(row.lastRun);
    return { ...row, data: undefined, lastRun, pausedByName, unscheduled };
  }

  /** While all tasks are paused, only its own record tells. */
  private async isPausedByName({ handler, id, paused }: StoredRow): Promise<boolean> {
    const { handlers } = this.scheduler;
    const { switches } = this.cluster;
    if (!paused || !switches.record.value?.paused) return paused;
    const state = await new StoredTask(handlers.get(handler), id).record.stored.read();
    return state?.mode === 'paused';
  }
}
