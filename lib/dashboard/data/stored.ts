import type { Cluster } from '../../tasks/cluster.js';
import type { Scheduler } from '../../tasks/scheduler.js';
import type { StoredPage } from '../../tasks/stored/listing.js';
import { isScheduled } from '../../tasks/stored/shares.js';
import type { StoredRow } from '../../tasks/stored/stored-rows.js';
import { StoredSchedules } from '../../tasks/stored/stored-schedules.js';
import { settlesWithin } from '../../support/clock.js';
import { MINUTE, SECOND } from '../../support/duration.js';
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
import { historyView, markOf } from './recent-runs.js';
import { SharedReading } from './shared-reading.js';

/** A count that takes longer is shown as unknown until it is done. */
const PATIENCE_MS = 3 * SECOND;
/** Among this many, a count can take so long that it is reused for a while. */
const MANY = 10_000;

/** The screens of stored schedules. */
export class StoredViews {
  private readonly schedules: StoredSchedules;
  private readonly cluster: Cluster;
  private readonly counts = new Map<string, SharedReading<number>>();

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
    return { handler, rows: rows.map(stateOf), next };
  }

  async one(query: URLSearchParams): Promise<ScheduleView> {
    const [handler, id] = [await this.readHandler(query), query.get('id') ?? ''];
    const row = await this.schedules.get(handler, id);
    const history = row ? await this.schedules.history(handler, id) : [];
    const schedule = row ? { ...stateOf(row), data: row.data } : null;
    return { schedule, ...historyView(history, row?.timezone ?? 'UTC', query) };
  }

  private async find(handler: string, query: URLSearchParams): Promise<StoredPage> {
    const only = readFilter(['failing', 'late'] as const, query);
    if (only === 'late') return this.schedules.list(handler, { only, limit: PAGE_SIZE });
    const after = query.get('after') ?? undefined;
    // Spaces and capitals can be part of an id, but more often they came from a paste or a phone.
    const typed = readText(query, 'search');
    for (const prefix of new Set([typed, typed.trim(), typed.trim().toLowerCase()])) {
      const page = await this.schedules.list(handler, { only, prefix, after, limit: PAGE_SIZE });
      if (page.rows.length > 0 || page.next) return page;
    }
    return { rows: [] };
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
      this.count(name),
      this.count(name, 'failing'),
      this.count(name, 'late'),
    ]);
    const isApproximate = (all ?? MANY) >= MANY;
    return {
      name,
      isScheduled: isScheduled(name, this.cluster),
      all,
      failing,
      late,
      isApproximate,
    };
  }

  private async count(name: string, only?: 'failing' | 'late'): Promise<number | null> {
    const { clock } = this.cluster.runtime;
    const key = `${only} ${name}`;
    if (!this.counts.has(key)) this.counts.set(key, new SharedReading(clock, MINUTE));
    const counting = this.counts.get(key)!.get(() => this.schedules.count(name, { only }));
    return (await settlesWithin(clock, PATIENCE_MS, counting)) ? counting : null;
  }
}

function stateOf(row: StoredRow): ScheduleState {
  const unscheduled = row.nextRunAt !== null && !row.scheduled ? 'no-scheduler' : null;
  return { ...row, data: undefined, lastRun: row.lastRun && markOf(row.lastRun), unscheduled };
}
