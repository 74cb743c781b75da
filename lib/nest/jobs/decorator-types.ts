import type { Duration } from '../../support/duration.js';

/** The options that every job decorator takes. */
export interface JobPolicyOptions<Args extends unknown[] = never[]> {
  /**
   * Tells one identity from another. It receives the job's data on a processor, and the arguments
   * on a service method. `1` and `'1'` are one id.
   */
  readonly id?: (...args: Args) => string | number | bigint | boolean;
  /** Keeps the state in this store of the `stores` option. */
  readonly via?: string;
  /** On a processor, narrows the policy to one job name. */
  readonly job?: string;
}

/** The options of `@ShouldBeUnique` and `@ShouldBeUniqueUntilProcessing`. */
export interface UniqueOptions<Args extends unknown[] = never[]> extends JobPolicyOptions<Args> {
  /** Ends the claim this long after the dispatch, even if the job has not finished. */
  readonly uniqueFor?: Duration;
}

/** The options of `@DebounceFor`. */
export interface DebounceOptions<Args extends unknown[] = never[]> extends JobPolicyOptions<Args> {
  /** The longest that a burst can put its job off, counted from its first dispatch. */
  readonly maxWait?: Duration;
}

/** The options of every decorator under which work can have to wait. */
export interface LimitOptions<Args extends unknown[] = never[]> extends JobPolicyOptions<Args> {
  /**
   * Shares the lock or limit with every queue and method of the app that has the same key. Its lock
   * is `LockService`'s `key:id`, or `key` with no `id`.
   */
  readonly key?: string;
  /** On a service method, how long a caller waits for its turn. The default is 30 seconds. */
  readonly wait?: Duration;
}

/** The options of `@MaxConcurrent`. */
export interface ConcurrencyOptions<Args extends unknown[] = never[]> extends LimitOptions<Args> {
  /** A run that hangs loses its lock after this long. The default is 24 hours. */
  readonly expiresAt?: Duration;
}

/** The options of `@WithoutOverlapping`. A task takes `expiresAt` only. */
export interface OverlapOptions<Args extends unknown[] = never[]> extends ConcurrencyOptions<Args> {
  /** On a processor, runs the jobs of an identity in the order in which they were added. */
  readonly ordered?: boolean;
  /** With `'pause'`, an ordered job that fails for good pauses its line, and goes first if it is retried. */
  readonly onFailure?: 'continue' | 'pause';
}

/** The options of `@RateLimited`. */
export interface RateOptions<Args extends unknown[] = never[]> extends LimitOptions<Args> {
  /** How much of `max` a job or call takes, such as its tokens. The default is 1. */
  readonly cost?: (...args: Args) => number;
}

/** The options of `@ThrottlesExceptions`. */
export interface ThrottleOptions<Args extends unknown[] = never[]> extends LimitOptions<Args> {
  /** Says which errors count. The others neither add to the failures in a row nor end them. */
  readonly when?: (error: Error) => boolean;
}

/**
 * A number, or a function of what `id` receives, which returns `Infinity` for no limit. It may be
 * async, and on a processor gets the instance as its second argument.
 */
export type LimitSize<Args extends unknown[] = never[]> =
  number | ((...args: Args) => number | Promise<number>);

type Method<Result = unknown> = (...args: never[]) => Result;

/** The part of a `TaskContext` that tells a task's method from any other. */
type TakesTaskContext<M extends Method> =
  Parameters<M> extends [{ scheduledAt: Date; fencingToken: number }] ? true : false;

/** Whether it is a method for `@OnJob`, which has no caller. */
type TakesJob<M extends Method> =
  Parameters<M> extends [{ queueName: string; attemptsMade: number }, ...unknown[]] ? true : false;

type HasNoCaller<M extends Method> = TakesJob<M> extends true ? true : TakesTaskContext<M>;

type MayBeDropped<M extends Method> =
  HasNoCaller<M> extends true
    ? unknown
    : Promise<undefined> extends ReturnType<M>
      ? M extends Method<Promise<unknown>>
        ? unknown
        : 'The method must be async'
      : 'A call can be dropped, so the method must return Promise<void> or Promise<T | undefined>';

// A synchronous task without parameters looks like any other such method, so the boot decides.
type MayWait<M extends Method> =
  M extends Method<Promise<unknown>>
    ? unknown
    : HasNoCaller<M> extends true
      ? unknown
      : [Parameters<M>, ReturnType<M>] extends [[], void]
        ? unknown
        : 'A call can wait for its turn, so the method must be async';

/** Fits a processor class and its `process` method. */
interface ProcessorDecorator {
  (processor: abstract new (...args: never[]) => { process: Method; worker: unknown }): void;
  (target: { worker: unknown }, member: 'process', descriptor: PropertyDescriptor): void;
}

/** Fits a processor, and a method whose callers accept `undefined` for an answer. */
export interface DroppingDecorator extends ProcessorDecorator {
  <M extends Method>(
    target: object,
    member: string | symbol,
    descriptor: TypedPropertyDescriptor<M> & MayBeDropped<M>,
  ): void;
}

/** Fits a processor, a task and an async method. */
export interface WaitingDecorator extends ProcessorDecorator {
  <M extends Method>(
    target: object,
    member: string | symbol,
    descriptor: TypedPropertyDescriptor<M> & MayWait<M>,
  ): void;
}
