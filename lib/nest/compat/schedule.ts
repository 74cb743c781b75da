// What we use of @nestjs/schedule beyond its public API. The app may not have it to import.
import type { ModulesContainer } from '@nestjs/core';
import type { CronOptions, SchedulerRegistry } from '../cron/nest-schedule.js';
import { groupBy } from '../group-by.js';
import type { Module } from './container.js';
import { unsupported } from './unsupported.js';

export type TimerDecorator = 'Cron' | 'Timeout' | 'Interval';

/** A `@Cron` that was found at `onModuleInit`, and becomes a job at `onApplicationBootstrap`. */
interface PlannedJob {
  target: () => unknown;
  options: CronOptions;
}

/** The tables of a `SchedulerOrchestrator`. Their keys become the names in its registry. */
interface Tables {
  readonly cronJobs: Record<string, PlannedJob>;
  readonly intervals: Record<string, unknown>;
  readonly timeouts: Record<string, unknown>;
}

/** One `ScheduleModule.forRoot()` of the app. */
export interface Orchestrator extends Tables {
  readonly registry: SchedulerRegistry;
  /** False under the option `cronJobs: false`. */
  readonly runsCrons: boolean;
}

const OPTIONS_TOKEN = 'SCHEDULE_MODULE_OPTIONS';

/** By the values of `SchedulerType`. */
const TIMERS: Record<number, TimerDecorator> = { 1: 'Cron', 2: 'Timeout', 3: 'Interval' };

/** The decorator of @nestjs/schedule on a method, if it has one. */
export function timerOf(method: object): TimerDecorator | undefined {
  return TIMERS[Reflect.getMetadata('SCHEDULER_TYPE', method) as number];
}

export function cronOptionsOf(method: object): CronOptions {
  const options = Reflect.getMetadata('SCHEDULE_CRON_OPTIONS', method) as CronOptions | undefined;
  if (!options || !('cronTime' in options)) throw unsupportedSchedule();
  return options;
}

export function findOrchestrators(modules: ModulesContainer): Orchestrator[] {
  return [...modules.values()].flatMap((module) => orchestratorOf(module) ?? []);
}

/** The keys of the planned jobs, by the options of their `@Cron`, in the order they were found. */
export function keysByOptions({ cronJobs }: Orchestrator): Map<CronOptions, string[]> {
  return groupBy(Object.keys(cronJobs), (key) => cronJobs[key]!.options);
}

/** Has a planned job made and registered, but not started. A `target` replaces its method. */
export function disableJob({ cronJobs }: Orchestrator, key: string, target?: () => unknown): void {
  const job = cronJobs[key]!;
  cronJobs[key] = { target: target ?? job.target, options: { ...job.options, disabled: true } };
}

/** Has `listener` called with the arguments of each call of a method, after that call. */
export function afterEachCall<Method extends 'addCronJob' | 'addInterval' | 'addTimeout'>(
  registry: SchedulerRegistry,
  method: Method,
  listener: SchedulerRegistry[Method],
): void {
  const original = registry[method];
  registry[method] = (...args: unknown[]) => {
    Reflect.apply(original, registry, args);
    Reflect.apply(listener, undefined, args);
  };
}

export function unsupportedSchedule(): Error {
  return unsupported('@nestjs/schedule', 'take over the timer of a @Cron');
}

// The name alone would miss a minified build, and would match an app's own `ScheduleModule`.
function orchestratorOf({ metatype, providers }: Module): Orchestrator | undefined {
  if (metatype.name !== 'ScheduleModule' && !providers.has(OPTIONS_TOKEN)) return undefined;
  const wrappers = [...providers.values()];
  const registry = wrappers.find(({ token }) => isRegistryClass(token));
  if (!registry || !('forRoot' in metatype)) return undefined;
  const tables = wrappers.map(({ instance }) => instance as unknown).find(hasTables);
  if (!tables) throw unsupportedSchedule();
  const options = providers.get(OPTIONS_TOKEN)?.instance as { cronJobs?: boolean } | undefined;
  const { cronJobs, intervals, timeouts } = tables;
  const runsCrons = !options || Boolean(options.cronJobs);
  return {
    cronJobs,
    intervals,
    timeouts,
    runsCrons,
    registry: registry.instance as SchedulerRegistry,
  };
}

function isRegistryClass(token: unknown): boolean {
  return typeof token === 'function' && 'getCronJobs' in Object(token.prototype);
}

function hasTables(instance: unknown): instance is Tables {
  const { cronJobs, intervals, timeouts } = Object(instance) as Partial<Tables>;
  // The registry has the same three names, for its maps.
  const isTable = (table: unknown): boolean => typeof table === 'object' && !(table instanceof Map);
  return [cronJobs, intervals, timeouts].every(isTable);
}
