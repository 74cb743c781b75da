import type { Calendar } from '../../calendar/calendar.js';
import type { CalendarSpec } from '../../calendar/calendar-spec.js';
import type { StoreSession } from '../../coordination/store-session.js';
import type { RecordPlace } from '../../coordination/stored-record.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../../stores/store.js';
import { checkValue, readText } from '../../support/options.js';
import type { Cluster } from '../cluster.js';
import { type Declaration, declarationOf } from '../declaration.js';
import { DEFAULT_RESUMES } from '../definition/constraint-builder.js';
import type { TaskAction, TaskDefinition } from '../definition/task-definition.js';
import { TaskDraft } from '../definition/task-draft.js';
import type { Chain } from '../run/interceptors.js';
import type { TaskRules } from '../state/task-state.js';
import { HandlerSettingsBuilder } from './handler-builder.js';
import type { StoredState } from './stored-state.js';

/** Hears that a schedule of a collection has got a new score. */
export type ScoreListener = (collection: string, score: number) => void;

const LONGEST_NAME = 100;

const listenersByStore = new WeakMap<SchedulingStore, Set<ScoreListener>>();

/** All the stored schedules of one name, and what this process knows of how they are run. */
export class Handler implements RecordPlace<StoredState> {
  readonly name: string;
  readonly collection: string;
  readonly declaration: Declaration;
  readonly recurringRules: TaskRules;
  readonly timerRules: TaskRules;
  private readonly session: StoreSession;

  /** Without a `chain` it stands for code that only other processes have, if any do. */
  constructor(
    readonly cluster: Cluster,
    readonly definition: TaskDefinition,
    readonly chain?: Chain,
  ) {
    this.name = definition.name;
    this.session = cluster.session;
    this.collection = cluster.runtime.key('stored', this.name);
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
    return this.cluster.calendars.fromSpec(spec);
  }

  /** How many of its schedules have a score of at most `through`. */
  async count(through: number): Promise<number> {
    const { count } = await this.session.askIndex('read', async (index) => ({
      count: await index.count(this.collection, { through }),
      now: undefined,
    }));
    return count;
  }

  read(ids: readonly string[]): Promise<ReadResult> {
    return this.session.askIndex('read', (index) => index.read(this.collection, ids));
  }

  async swap(
    id: string,
    expected: string | undefined,
    value: string,
    _ttlMs: number,
    { wakeAt: score }: Partial<StoredState>,
  ): Promise<SwapResult> {
    const { collection, session } = this;
    const next = score === undefined ? undefined : { value, score };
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
