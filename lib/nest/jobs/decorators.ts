import type { Duration } from '../../support/duration.js';
import { type AnyDecorator, type DecoratorName, mark } from '../marks.js';
import type {
  ConcurrencyOptions,
  DebounceOptions,
  DroppingDecorator,
  LimitSize,
  OverlapOptions,
  RateOptions,
  ThrottleOptions,
  UniqueOptions,
  WaitingDecorator,
} from './decorator-types.js';
import { injectGuards, intercept, intercepted, type Method } from './interception.js';

/**
 * Drops a dispatch while a job with the same identity is waiting, delayed, running or between
 * retries. On a service method it drops a call while one is running, and on a task it means no
 * overlap. Without `id`, jobs with equal data are the same job.
 */
export function ShouldBeUnique<Args extends unknown[]>(
  options?: UniqueOptions<Args>,
): DroppingDecorator {
  return policy('ShouldBeUnique', options);
}

/** Like `@ShouldBeUnique`, but the identity is free again just before the handler starts. */
export function ShouldBeUniqueUntilProcessing<Args extends unknown[]>(
  options?: UniqueOptions<Args>,
): DroppingDecorator {
  return policy('ShouldBeUniqueUntilProcessing', options);
}

/**
 * Runs a burst of dispatches or calls once, with its last payload, when its identity has been quiet
 * for `duration`. Without `id`, jobs with equal data are the same job.
 */
export function DebounceFor<Args extends unknown[]>(
  duration: Duration,
  options?: DebounceOptions<Args>,
): DroppingDecorator {
  return policy('DebounceFor', duration, options);
}

/**
 * Runs one job or call per identity at a time, across the cluster; the others wait. Without `id`
 * it covers the whole job name or method. On a task, an occurrence is skipped instead.
 */
export function WithoutOverlapping<Args extends unknown[]>(
  options?: OverlapOptions<Args>,
): WaitingDecorator {
  return policy('WithoutOverlapping', options);
}

/**
 * Runs at most `limit` jobs or calls per identity at once, across the cluster; the others wait.
 * Without `id`, all that the decorator applies to count together.
 */
export function MaxConcurrent<Args extends unknown[]>(
  limit: LimitSize<Args>,
  options?: ConcurrencyOptions<Args>,
): WaitingDecorator {
  return policy('MaxConcurrent', limit, options);
}

/**
 * Starts at most `max` jobs or calls per identity in any span of `per`, across the cluster; the
 * others wait. Without `id`, all that the decorator applies to count together.
 */
export function RateLimited<Args extends unknown[]>(
  max: LimitSize<Args>,
  per: Duration,
  options?: RateOptions<Args>,
): WaitingDecorator {
  return policy('RateLimited', max, per, options);
}

/**
 * After so many `failures` in a row, an identity waits for `pause`. Then one job or call tries: the
 * others follow if it succeeds, and wait for another `pause` if it fails.
 */
export function ThrottlesExceptions<Args extends unknown[]>(
  failures: number,
  pause: Duration,
  options?: ThrottleOptions<Args>,
): WaitingDecorator {
  return policy('ThrottlesExceptions', failures, pause, options);
}

function policy(decorator: DecoratorName, ...args: unknown[]): AnyDecorator {
  const takeNote = mark(decorator, ...args);
  return (target, member, descriptor) => {
    takeNote(target, member, descriptor);
    const prototype = typeof target === 'function' ? (target.prototype as object) : target;
    injectGuards(prototype);
    if (member === undefined) intercept(prototype, 'process');
    else if (target === prototype && typeof descriptor?.value === 'function') {
      descriptor.value = intercepted(prototype, member, descriptor.value as Method);
    }
  };
}
