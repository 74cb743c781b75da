import type { StoreSession } from '../../coordination/store-session.js';
import { ALL_PARTITIONS } from '../../stores/partitions.js';
import type {
  IndexEntry,
  ListOptions,
  ReadResult,
  ScanOptions,
  ScanResult,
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
import { failingSince } from '../registry/trouble.js';
import type { Chain } from '../run/run.js';
import type { Slots } from '../run/slots.js';
import type { TaskRules } from '../state/task-state.js';
import { BoundedLog } from './bounded-log.js';
import { HandlerSettingsBuilder } from './handler-builder.js';
import { Marks } from './marks.js';
import type { StoredState } from './stored-state.js';

/** Hears that a schedule of a collection has got a new score. */
export type ScoreListener = (collection: string, score: number) => void;

/** The text of an entry as it is expected to be and as it is to become, with the state in each. */
interface EntryChange {
  readonly id: string;
  readonly expected: string | undefined;
  readonly value: string;
  readonly before: StoredState | undefined;
  readonly after: StoredState;
}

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
  /** The scanners in this process that share the store. Others learn of a score when they next scan. */
  readonly scoreListeners: Set<ScoreListener>;
  private readonly session: StoreSession;

  /** Without a `chain` it stands for code that only other processes have, if any do. */
  constructor(
    readonly cluster: Cluster,
    readonly definition: TaskDefinition,
    readonly slots: Slots,
    readonly chain?: Chain,
  ) {
    this.name = definition.name;
    this.session = cluster.session;
    this.scoreListeners = scoreListenersOf(cluster.session.store);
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

  async list(options: ListOptions): Promise<readonly IndexEntry[]> {
    const { entries } = await this.session.askIndex('read', (index) =>
      index.list(this.collection, options),
    );
    return entries;
  }

  scan(options: ScanOptions): Promise<ScanResult> {
    return this.session.askIndex('read', (index) => index.scan(this.collection, options));
  }

  /** When the first of its schedules needs attention, and the store's time. */
  async firstDue(): Promise<{ dueAt: number; now: number }> {
    const nothing = { partitions: ALL_PARTITIONS, through: 0, limit: 0 };
    const { nextScore: dueAt = Infinity, now } = await this.scan(nothing);
    return { dueAt, now };
  }

  /** How many entries have a score up to `through`. */
  async count(through: number, collection = this.collection): Promise<number> {
    const { count } = await this.session.askIndex('read', async (index) => ({
      count: await index.count(collection, { through }),
      now: undefined,
    }));
    return count;
  }

  read(ids: readonly string[]): Promise<ReadResult> {
    return this.session.askIndex('read', (index) => index.read(this.collection, ids));
  }

  /** Swaps a schedule's entry, and keeps its marks in step. */
  change({ id, expected, value, before, after }: EntryChange): Promise<SwapResult> {
    const kept = after.wakeAt === undefined ? undefined : after;
    const next = kept && { value, score: kept.wakeAt! };
    const { failing, deleted } = this;
    if (!failing.isMoved(before, kept) && !deleted.isMoved(before, kept)) {
      return this.swap(id, expected, next);
    }
    const moved = [failing, deleted].filter((marks) => marks.isMoved(before, kept));
    return withMarks(moved, id, before, kept, () => this.swap(id, expected, next));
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
      for (const listener of this.scoreListeners) listener(collection, next.score);
    }
    return reply;
  }
}

async function withMarks(
  moved: readonly Marks[],
  id: string,
  before: StoredState | undefined,
  after: StoredState | undefined,
  swap: () => Promise<SwapResult>,
): Promise<SwapResult> {
  for (const marks of moved) {
    const mark = marks.markOf(after);
    if (mark) await marks.set(id, mark);
  }
  const reply = await swap();
  for (const marks of reply.swapped ? moved : []) {
    if (!marks.markOf(after)) void marks.remove(id, marks.markOf(before)!);
  }
  return reply;
}

function scoreListenersOf(store: SchedulingStore): Set<ScoreListener> {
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
