import type { CalendarSpec } from '../calendar/calendar-spec.js';
import type { Member } from '../coordination/membership.js';
import type { TaskDefinition, TaskKind } from './definition/task-definition.js';
import type { TaskRules } from './state/task-state.js';

/** What a replica tells the others about itself. */
export interface Profile {
  /** Only the dashboard reads them. */
  readonly jobPolicies?: readonly unknown[];
  /** An `observer` has its timers off. A `crontab` command starts anew each minute. */
  readonly role: 'scheduler' | 'crontab' | 'observer';
  readonly environment: string;
  /** Whether the app names its namespace, which says that sharing it is meant. */
  readonly isNamespaceExplicit: boolean;
  /** The file that the process was started with, from its working directory. */
  readonly entry: string;
  readonly queuePrefix?: string | undefined;
  /** The names of the stored schedules that it would run. */
  readonly handlers?: readonly string[] | undefined;
}

/** What a replica tells the others about one of its tasks: all they need, short of running it. */
export interface Declaration {
  readonly name: string;
  readonly kind: TaskKind;
  readonly description?: string | undefined;
  readonly spec: CalendarSpec;
  readonly rules: TaskRules;
  /** Whether the replica would run it: `excluded` by its environment, or `stopped` like a `@Cron`. */
  readonly status: 'active' | 'excluded' | 'stopped';
  readonly hasFilters?: true | undefined;
  /** A digest of its method, if the task is named after that. */
  readonly code?: string | undefined;
  /** When it was declared, if that was after the replica had started. */
  readonly declaredAt?: number | undefined;
}

export type Peer = Member<Profile, Declaration>;

/** A longer description would crowd the other tasks out of a manifest. */
const LONGEST_DESCRIPTION = 2000;

/** Whether the replica starts the task unasked, by its timer or from the crontab. */
export function runsTask({ profile, declarations }: Peer, name: string): boolean {
  return profile.role !== 'observer' && declarations.get(name)?.status === 'active';
}

/** The same for the stored schedules of a handler. */
export function runsHandler({ profile }: { profile: Profile }, handler: string): boolean {
  return profile.role !== 'observer' && (profile.handlers?.includes(handler) ?? false);
}

export function runsIn(environment: string, { environments }: TaskDefinition): boolean {
  return environments?.includes(environment) ?? true;
}

export function declarationOf(definition: TaskDefinition, environment: string): Declaration {
  const { name, action, description, calendar } = definition;
  const rules: TaskRules = {
    allowsOverlap: definition.allowsOverlap,
    whenOverlapping: definition.whenOverlapping,
    maxResumes: definition.maxResumes,
    leaseMs: definition.leaseMs,
    onEveryServer: definition.onEveryServer,
    evenWhenPaused: definition.evenWhenPaused,
    evenInMaintenanceMode: definition.evenInMaintenanceMode,
    overdueAfterMs: definition.overdueAfterMs,
    jitterMs: definition.jitterMs,
    startWithinMs: definition.startWithinMs,
    catchUpMs: definition.catchUpMs,
    catchUpLimit: definition.catchUpLimit,
  };
  return {
    name,
    kind: action.kind,
    description: description?.slice(0, LONGEST_DESCRIPTION),
    spec: calendar.spec,
    rules,
    status: runsIn(environment, definition) ? 'active' : 'excluded',
    hasFilters: definition.filters && true,
    code: name === action.origin ? action.code : undefined,
  };
}
