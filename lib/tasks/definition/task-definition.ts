import type { Calendar } from '../../calendar/calendar.js';
import { MINUTE, DAY } from '../../support/duration.js';
import type { Run } from '../run/run.js';
import type { TaskRules } from '../state/task-state.js';
import type { TaskExtras } from './task-extras.js';

/** The occurrence that a filter is asked about. */
export interface FilterContext {
  readonly name: string;
  readonly scheduledAt: Date;
}

/** Decides whether an occurrence runs. It may be async, or answer with an Observable. */
export type Filter = (occurrence: FilterContext) => unknown;

export type TaskKind = 'method' | 'call' | 'exec' | 'command' | 'job' | 'cron' | 'stored';

/** What a builder collects, apart from the calendar. */
export class TaskSettings {
  name: string | undefined = undefined;
  description: string | undefined = undefined;
  environments: readonly string[] | undefined = undefined;
  filters: readonly Filter[] | undefined = undefined;
  allowsOverlap = false;
  whenOverlapping: TaskRules['whenOverlapping'] = 'skip';
  maxResumes: number | undefined = undefined;
  leaseMs: number | undefined = undefined;
  capMs = DAY;
  onEveryServer = false;
  storeName: string | undefined = undefined;
  evenWhenPaused = false;
  evenInMaintenanceMode = false;
  runsInBackground = false;
  timeoutMs: number | undefined = undefined;
  retry: { readonly attempts: number; readonly backoffMs: number } | undefined = undefined;
  jitterMs = 0;
  startWithinMs: number | undefined = undefined;
  catchUpMs = 0;
  catchUpLimit = 0;
  overdueAfterMs = 5 * MINUTE;
  extras: TaskExtras | undefined = undefined;
  /** For the handler of stored schedules, the most runs at once in one process. */
  concurrency: number | undefined = undefined;
}

/** What a task does, and where it was defined. */
export interface TaskAction {
  readonly kind: TaskKind;
  readonly defaultName: string;
  /** `Class.method` or the like, for messages. */
  readonly origin: string;
  /** A digest of a method's code, to tell two apps apart whose tasks share a default name. */
  readonly code?: string;
  perform(run: Run): unknown;
}

/** A task, checked and complete. */
export type TaskDefinition = Readonly<TaskSettings> & {
  readonly name: string;
  readonly calendar: Calendar;
  readonly action: TaskAction;
};
