import type { Configure } from '../tasks/definition/task-builder.js';
import type { HandlerBuilder, StoredContext } from '../tasks/stored/handler-builder.js';
import type { ScheduleType } from '../tasks/stored/schedule-type.js';
import { type DecoratorName, mark } from './marks.js';
import { warnIfModuleIsMissing } from './missing-module.js';

/** The options of `@Scheduled` with a cron expression. */
export interface ScheduledOptions {
  /** The default is `Class.method`. */
  readonly name?: string;
  /** The default is the module's. */
  readonly timezone?: string;
}

/** Where the type of the data is known, it fits only a method that takes such data. */
type HandlerDecorator<Data> = unknown extends Data
  ? MethodDecorator
  : <Checkpoint>(
      target: object,
      member: string | symbol,
      descriptor: { value?: (context: StoredContext<Data, Checkpoint>) => unknown },
    ) => void;

/**
 * Runs a method on a schedule: once per occurrence across the cluster, and never beside itself.
 * The method receives a `TaskContext`. Calling it directly is an ordinary, unguarded call.
 */
export function Scheduled(
  schedule: string | Configure,
  options?: ScheduledOptions,
): MethodDecorator {
  return markTask('Scheduled', schedule, options);
}

/** Marks a method that defines tasks on the `Schedule` it receives, at boot. It may be async. */
export function DefineSchedule(): MethodDecorator {
  return markTask('DefineSchedule');
}

/**
 * Runs a method for each schedule that `StoredSchedules` keeps under the name `handler`. The method
 * receives a `StoredContext`, and `configure` sets the rules of its runs.
 */
export function OnSchedule<Data = unknown>(
  handler: ScheduleType<Data>,
  configure?: (handler: HandlerBuilder<Data>) => unknown,
): HandlerDecorator<Data> {
  return markTask('OnSchedule', handler, configure) as HandlerDecorator<Data>;
}

/** Runs each occurrence on one replica. That is the default of `@Scheduled`, but not of `@Cron`. */
export function OnOneServer(): MethodDecorator {
  return markTask('OnOneServer');
}

function markTask(decorator: DecoratorName, ...args: unknown[]): MethodDecorator {
  return (target, member, descriptor) => {
    mark(decorator, ...args)(target, member, descriptor);
    // On a class or a static member, the target is not a prototype.
    if (typeof target === 'function') return;
    warnIfModuleIsMissing(target, `@${decorator} on ${target.constructor.name}.${String(member)}`);
  };
}
