import { naming, UnknownTaskError } from '../../support/errors.js';
import { checkOptions, checkValue } from '../../support/options.js';
import { inSlices } from '../../support/slices.js';
import { show } from '../../support/text.js';
import type { Cluster } from '../cluster.js';
import { refuseIfKnownProductions, refuseIfProductions } from '../disagreements/production.js';
import { type HistoryOptions, readHistory } from '../registry/history-rows.js';
import type { HistoryRow } from '../registry/row-types.js';
import { iso } from '../reports.js';
import type { RunResult } from '../run/task-context.js';
import type { Scheduler } from '../scheduler.js';
import type { TaskState } from '../state/task-state.js';
import { checkDeletion, type DeleteManyOptions, deleteMatching } from './deletion.js';
import { firstRunOf } from './edits.js';
import { type Handler, readHandlerName } from './handler.js';
import {
  checkPageSize,
  countSchedules,
  listSchedules,
  type StoredCountOptions,
  type StoredListOptions,
  type StoredPage,
} from './listing.js';
import type { ScheduleType, SpecFor } from './schedule-type.js';
import {
  type CheckedSpec,
  plainSpec,
  readId,
  type ScheduleId,
  type ScheduleSpec,
  SpecReader,
} from './spec.js';
import { setAndDescribe, type StoredRow, storedRows, withoutStatus } from './stored-rows.js';
import { exists } from './stored-state.js';
import { StoredTask } from './stored-task.js';
import { type Exported, exportPages, readPortable } from './transfer.js';

/** What a spec would do. It is safe to send as JSON. */
export interface SchedulePreview {
  /** The schedule in words, such as `At 09:00, Monday through Friday`. */
  readonly description: string;
  readonly timezone: string;
  /** ISO 8601. */
  readonly nextRuns: string[];
}

/**
 * Schedules and timers that are kept in the store, for `@OnSchedule` methods to run. Inject it in
 * any process. A spec that is refused throws `INVALID_SCHEDULE`, in words fit for whoever typed it.
 */
export class StoredSchedules {
  private readonly cluster: Cluster;
  private readonly specs: SpecReader;

  /** @internal */
  constructor(private readonly scheduler: Scheduler) {
    const { clusters, settings } = scheduler;
    this.cluster = clusters[0]!;
    this.specs = new SpecReader(settings.timezone, this.cluster.calendars);
  }

  /**
   * Creates a schedule, or replaces its spec and keeps its pause and history. Once it resolves, no
   * occurrence of the old spec starts anywhere. The same spec again changes nothing, and so does
   * the row that this or `get` resolves to.
   */
  async set<Data = unknown>(
    handler: ScheduleType<Data>,
    id: ScheduleId,
    spec: SpecFor<Data>,
  ): Promise<StoredRow<Data>> {
    const task = this.taskOf(handler, id);
    const checked = this.check(spec);
    await this.prepareToStore(task.handler);
    return (await setAndDescribe(task, checked)) as StoredRow<Data>;
  }

  /**
   * `set` for any number of schedules, and the last of those with one id counts. If a spec is
   * malformed, none is stored. After an outage some may be, and it is safe to call it again.
   */
  async setMany<Data = unknown>(
    handler: ScheduleType<Data>,
    schedules: Iterable<SpecFor<Data> & { readonly id: ScheduleId }>,
  ): Promise<void> {
    const owner = this.handlerOf(handler);
    const isList = typeof schedules === 'object' && schedules?.[Symbol.iterator] !== undefined;
    checkValue(isList, 'The second argument of setMany()', 'a list of schedules', schedules);
    const specs = new Map<string, CheckedSpec>();
    await inSlices(schedules, (slice) => {
      for (const schedule of slice) {
        const { id, ...spec } = schedule ?? {};
        specs.set(
          readId(id),
          naming(`Schedule ${show(id)}`, () => this.check(spec)),
        );
      }
    });
    if (specs.size === 0) return;
    await this.prepareToStore(owner);
    await StoredTask.setAll(owner, specs);
  }

  /** Resolves to nothing if there is no such schedule. */
  async get<Data = unknown>(
    handler: ScheduleType<Data>,
    id: ScheduleId,
  ): Promise<StoredRow<Data> | undefined> {
    const [row] = await storedRows([this.taskOf(handler, id)]);
    return row as StoredRow<Data> | undefined;
  }

  /** Once it resolves, no occurrence starts anywhere. A run under way goes on. Resolves to whether it existed. */
  async delete(handler: string, id: ScheduleId): Promise<boolean> {
    const task = this.taskOf(handler, id);
    await this.refuseIfProductions(task.handler);
    return task.delete();
  }

  /**
   * `delete` for one id or for all ids with a prefix, under one handler or all. Resolves to how many
   * it deleted. After an outage some may be left, and it is safe to call it again.
   */
  async deleteMany(options: DeleteManyOptions): Promise<number> {
    checkDeletion(options);
    const names =
      options.handler === undefined
        ? await this.scheduler.handlers.catalog.names()
        : [options.handler];
    const handlers = names.map((name) => this.handlerOf(name));
    for (const handler of handlers) await this.refuseIfProductions(handler);
    let count = 0;
    for (const handler of handlers) count += await deleteMatching(handler, options);
    return count;
  }

  /** Skips its occurrences until `resume`. A timer waits instead. */
  pause(handler: string, id: ScheduleId): Promise<void> {
    return this.setMode(handler, id, 'paused');
  }

  /** Undoes `pause`. */
  resume(handler: string, id: ScheduleId): Promise<void> {
    return this.setMode(handler, id, 'active');
  }

  /** Runs it now, here or on a replica that has the handler. It ignores a pause, and claims no occurrence. */
  run(handler: string, id: ScheduleId): Promise<RunResult>;
  /** @internal For the dashboard, which tells a run that has started from one that is still asked for. */
  run(handler: string, id: ScheduleId, onStart: () => void): Promise<RunResult>;
  async run(handler: string, id: ScheduleId, onStart?: () => void): Promise<RunResult> {
    const task = await this.find(handler, id);
    await this.refuseIfProductions(task.handler);
    return this.scheduler.run(task, onStart);
  }

  /** Its last 10 runs and what did not run between them, and its last 2 failures, newest first. */
  async history(handler: string, id: ScheduleId, options?: HistoryOptions): Promise<HistoryRow[]> {
    return readHistory(await this.find(handler, id), options);
  }

  /** One page of a handler's schedules. It takes no longer the more there are. */
  async list<Data = unknown>(
    handler: ScheduleType<Data>,
    options: StoredListOptions = {},
  ): Promise<StoredPage<Data>> {
    return (await listSchedules(this.handlerOf(handler), options)) as StoredPage<Data>;
  }

  /** How many schedules the handler has, including timers that have run and are yet to be removed. */
  async count(handler: string, options: StoredCountOptions = {}): Promise<number> {
    return countSchedules(this.handlerOf(handler), options);
  }

  /** The next runs of a spec, and its description. It stores nothing, and throws as `set` would. */
  preview(spec: ScheduleSpec, options: { readonly count?: number } = {}): SchedulePreview {
    checkOptions('preview()', options, ['count']);
    const { count = 5 } = options;
    checkPageSize('count', count);
    const checked = this.check(spec);
    const { calendar, endAt = Number.MAX_VALUE, limit = Infinity } = checked;
    const nextRuns: string[] = [];
    let at = firstRunOf(checked, this.cluster.session.now());
    for (; at <= endAt && nextRuns.length < Math.min(count, limit); at = calendar.nextAfter(at)) {
      nextRuns.push(iso(at));
    }
    return { description: calendar.describe(), timezone: calendar.timezone, nextRuns };
  }

  /**
   * @internal For the outbox: throws as `set` would for a new schedule, with no call to the store.
   * Returns the spec as JSON that means the same at any time and in any process.
   */
  prepare(spec: ScheduleSpec): ScheduleSpec {
    const checked = this.check(spec);
    firstRunOf(checked, this.cluster.session.now());
    const data: unknown = checked.data === undefined ? undefined : JSON.parse(checked.data);
    return { ...plainSpec(checked.calendar, checked), data };
  }

  /** @internal For the outbox: throws if this process can change none of its schedules. Returns its name. */
  checkHandler(handler: string): string {
    const name = readHandlerName(handler);
    this.cluster.session.requireIndex();
    refuseIfKnownProductions(this.cluster, { handler: name });
    return name;
  }

  /** @internal For the CLI. */
  export(handler: string): AsyncGenerator<Exported[]> {
    return exportPages(this.handlerOf(handler));
  }

  /** @internal For the CLI: `set` for a parsed line of an export. */
  async import(line: unknown): Promise<void> {
    const { handler, id, spec, progress } = readPortable(line, this.cluster.session.now());
    const task = this.taskOf(handler, id);
    const checked = this.check(spec);
    await this.prepareToStore(task.handler);
    await task.set(checked, { progress });
  }

  private check(spec: ScheduleSpec): CheckedSpec {
    return this.specs.read(withoutStatus(spec), this.cluster.session.now());
  }

  private handlerOf(name: string): Handler {
    return this.scheduler.handlers.get(readHandlerName(name));
  }

  private taskOf(handler: string, id: ScheduleId): StoredTask {
    return new StoredTask(this.handlerOf(handler), readId(id));
  }

  private async find(handler: string, id: ScheduleId): Promise<StoredTask> {
    const task = this.taskOf(handler, id);
    if (exists(await task.record.stored.read())) return task;
    throw new UnknownTaskError(`"${task.name}" has no schedule with the id ${show(task.id)}.`);
  }

  private async setMode(handler: string, id: ScheduleId, mode: TaskState['mode']): Promise<void> {
    const task = await this.find(handler, id);
    await this.refuseIfProductions(task.handler);
    await task.record.apply({ type: 'set-mode', mode });
  }

  private async prepareToStore(handler: Handler): Promise<void> {
    await this.refuseIfProductions(handler);
    await this.scheduler.handlers.catalog.enter(handler.name);
  }

  private refuseIfProductions({ name }: Handler): Promise<void> {
    return refuseIfProductions(this.cluster, { handler: name });
  }
}
