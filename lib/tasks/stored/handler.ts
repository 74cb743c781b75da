import type { Calendar } from '../../calendar/calendar.js';
import type { CalendarSpec } from '../../calendar/calendar-spec.js';
import type { StoreSession } from '../../coordination/store-session.js';
import type {
  IndexEntry,
  ListOptions,
  ReadResult,
  SchedulingStore,
  ScoredValue,
  SwapResult,
} from '../../stores/store.js';
import { checkValue, readText } from '../../support/options.js';
import type { Cluster } from '../cluster.js';
import { type Declaration, declarationOf } from '../declaration.js';
import { DEFAULT_RESUMES } from '../definition/constraint-builder.js';
import type { TaskAction, TaskDefinition } from '../definition/task-definition.js';
import { TaskDraft } from '../definition/task-draft.js';
import type { Chain } from '../run/interceptors.js';
import type { TaskRules } from '../state/task-state.js';
import { BoundedLog } from './bounded-log.js';
import { CommonCalendars } from './common-calendars.js';
import { HandlerSettingsBuilder } from './handler-builder.js';
import { Marks } from './marks.js';
import { failingSince, type StoredState } from './stored-state.js';

/** Hears that a schedule of a collection has got a new score. */
export type ScoreListener = (collection: string, score: number) => void;

const LONGEST_NAME = 100;

const listenersByStore = new WeakMap<SchedulingStore, Set<ScoreListener>>();

/** All the stored schedules of one name, and what this process knows of how they are run. */
export class Handler {
  readonly name: string;
  readonly collection: string;
  readonly declaration: Declaration;
  readonly recurringRules: TaskRules;
  readonly timerRules: TaskRules;
  readonly log: BoundedLog;
  readonly failing: Marks;
  /** The deleted schedules that stay for the sake of a run. No score can find them. */
  readonly deleted: Marks;
  private readonly session: StoreSession;
  private readonly calendars = new CommonCalendars();

  /** Without a `chain` it stands for code that only other processes have, if any do. */
  constructor(
    readonly cluster: Cluster,
    readonly definition: TaskDefinition,
    readonly chain?: Chain,
  ) {
    this.name = definition.name;
    this.session = cluster.session;
    const { runtime } = cluster;
    this.collection = runtime.key('stored', this.name);
    this.log = new BoundedLog(runtime, this.name);
    this.failing = new Marks(cluster, runtime.key('failing', this.name), (state) =>
      failingSince(state)?.toString(),
    );
    this.deleted = new Marks(cluster, runtime.key('deleted', this.name), (state) =>
      state?.isDeleted ? `${state.createdAt}` : undefined,
    );
    this.declaration = declarationOf(definition, cluster.profile.environment);
    const { rules } = this.declaration;
    this.recurringRules = { ...rules, maxResumes: rules.maxResumes || undefined };
    this.timerRules = {
      ...rules,
      maxResumes: (rules.maxResumes ?? DEFAULT_RESUMES) || undefined,
      startWithinMs: rules.startWithinMs ?? Infinity,
      catchUpMs: 0,
    };
  }

  /** Whether this process has the code, and is in the handler's environment. */
  get isRunHere(): boolean {
    return this.chain !== undefined && this.declaration.status === 'active';
  }

  calendarOf(spec: CalendarSpec): Calendar {
    const make = (): Calendar => this.cluster.calendars.fromSpec(spec);
    return 'cron' in spec ? this.calendars.get(spec, make) : make();
  }

  async list(options: ListOptions): Promise<readonly IndexEntry[]> {
    const { entries } = await this.session.askIndex('read', (index) =>
      index.list(this.collection, options),
    );
    return entries;
  }

  read(ids: readonly string[]): Promise<ReadResult> {
    return this.session.askIndex('read', (index) => index.read(this.collection, ids));
  }

  /** Swaps the text of the state `before` for that of `after`, and keeps the marks in step. */
  async change(
    id: string,
    [expected, before]: readonly [string | undefined, StoredState | undefined],
    [value, after]: readonly [string, StoredState],
  ): Promise<SwapResult> {
    const kept = after.wakeAt === undefined ? undefined : after;
    const moved = [this.failing, this.deleted].filter(
      ({ markOf }) => markOf(before) !== markOf(kept),
    );
    for (const marks of moved) {
      const mark = marks.markOf(kept);
      if (mark) await marks.set(id, mark);
    }
    const reply = await this.swap(id, expected, kept && { value, score: kept.wakeAt! });
    for (const marks of reply.swapped ? moved : []) {
      if (!marks.markOf(kept)) void marks.remove(id, marks.markOf(before)!);
    }
    return reply;
  }

  async swap(
    id: string,
    expected: string | undefined,
    next: ScoredValue | undefined,
  ): Promise<SwapResult> {
    const { collection, session } = this;
    const reply = await session.askIndex(expected === undefined ? 'create' : 'replace', (index) =>
      index.swap(collection, id, expected, next),
    );
    if (reply.swapped && next) {
      for (const listener of scoreListenersOf(session.store)) listener(collection, next.score);
    }
    return reply;
  }
}

/** The replicas in this process that share the store. Others learn of a score when they next scan. */
export function scoreListenersOf(store: SchedulingStore): Set<ScoreListener> {
  if (!listenersByStore.has(store)) listenersByStore.set(store, new Set());
  return listenersByStore.get(store)!;
}

/** A handler that is still being described. */
export function handlerDraft(
  name: string,
  action: Pick<TaskAction, 'origin' | 'perform'>,
): TaskDraft {
  const defaultName = readHandlerName(name);
  return new TaskDraft({ ...action, kind: 'stored', defaultName }, new HandlerSettingsBuilder());
}

export function readHandlerName(value: unknown): string {
  const name = readText('The name of a handler', value);
  const isUsable = name.length <= LONGEST_NAME && !/[\p{Cc}\p{Cs}]/u.test(name);
  checkValue(
    isUsable,
    'The name of a handler',
    `one line of up to ${LONGEST_NAME} characters`,
    value,
  );
  return name;
}
