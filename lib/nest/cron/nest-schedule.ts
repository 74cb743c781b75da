// What we use of @nestjs/schedule and its `cron`. Neither is imported: the app may not have them.
import type { ModulesContainer } from '@nestjs/core';
import { wrappersNamed } from '../providers.js';

/** What `@Cron` was given. It belongs to the method, so every app in the process shares it. */
export interface CronOptions {
  readonly cronTime: CronSource;
  readonly name?: string;
  readonly timeZone?: string;
  readonly utcOffset?: number;
  readonly disabled?: boolean;
  readonly initialDelay?: number;
}

/** An expression, a `Date` or a Luxon `DateTime`. */
export type CronSource = string | { valueOf(): number };

export interface CronTime {
  readonly source: CronSource;
  readonly timeZone?: string | undefined;
  readonly utcOffset?: number | undefined;
}

export interface CronJob {
  readonly cronTime: CronTime;
  readonly waitForCompletion?: boolean;
  start(): void;
  stop(): unknown;
  setTime(time: CronTime): void;
}

export interface SchedulerRegistry {
  getCronJobs(): Map<string, CronJob>;
  addCronJob(name: string, job: CronJob): void;
  getIntervals(): string[];
  getInterval(name: string): NodeJS.Timeout;
  addInterval(name: string, timer: NodeJS.Timeout): void;
  getTimeouts(): string[];
  getTimeout(name: string): NodeJS.Timeout;
  addTimeout(name: string, timer: NodeJS.Timeout): void;
}

/** A `@Cron` that was found at `onModuleInit`, and becomes a job at `onApplicationBootstrap`. */
export interface PlannedJob {
  target: () => unknown;
  options: CronOptions;
}

export interface Orchestrator {
  readonly cronJobs: Record<string, PlannedJob>;
  readonly schedulerRegistry: SchedulerRegistry;
}

/** One for each `ScheduleModule.forRoot()` of the app. */
export function findOrchestrators(modules: ModulesContainer): Orchestrator[] {
  return wrappersNamed(modules, 'ScheduleModule', 'SchedulerOrchestrator').map(
    ({ instance }) => instance as Orchestrator,
  );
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
