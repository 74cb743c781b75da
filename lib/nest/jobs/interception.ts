import { Inject, type Type } from '@nestjs/common';

export type Method = (this: object, ...args: unknown[]) => unknown;

/** Stands between a caller and a method. */
export type Guard = (instance: object, method: Method, args: unknown[]) => unknown;

/** One app's guards. A class is shared by every app in the process, so its instances carry this. */
export interface Guards {
  /** Tells them from the mock that a testing module's `useMocker` makes in their place. */
  readonly token: typeof GUARDS;
  guardOf(type: Type, member: string | symbol): Guard | undefined;
  /** Applies the policies of processors that run in another app. */
  addFeature(processors: readonly Type[]): void;
}

/** The token of the app's `Guards`. Nest prints it when the import is missing. */
export const GUARDS =
  'nestjs-scheduling: import SchedulingModule.forRoot(), or in a unit test withoutPolicies() of nestjs-scheduling/testing';

const GUARDS_PROPERTY = Symbol.for('nestjs-scheduling:guards');
/** The latest interceptor of a member, which encloses any earlier one. */
const OUTERMOST = 'nestjs-scheduling:interceptor';

type Guarded = { [GUARDS_PROPERTY]?: Guards };

/** Has Nest hand the app's guards to every instance of a class and of its subclasses. */
export function injectGuards(prototype: object): void {
  Inject(GUARDS)(prototype, GUARDS_PROPERTY);
}

/** The same for an instance that Nest did not construct, or whose class has no decorator of ours. */
export function attachGuards(instance: object, guards: Guards): void {
  (instance as Guarded)[GUARDS_PROPERTY] = guards;
}

/**
 * `method`, with each call sent through the guard that the instance's app has for it, if any.
 * However often a member is intercepted, only the outermost interceptor guards it.
 */
export function intercepted(prototype: object, member: string | symbol, method: Method): Method {
  const outermostOf = (owner: object): unknown => Reflect.getOwnMetadata(OUTERMOST, owner, member);
  if (outermostOf(prototype) === method) return method;

  function findGuard(instance: Guarded | undefined): Guard | undefined {
    const guards = instance?.[GUARDS_PROPERTY];
    if (guards?.token !== GUARDS) return undefined;
    // A call through `super` has passed the subclass's interceptor already.
    const own = Object.getPrototypeOf(instance) as object;
    if ((outermostOf(own) ?? outermostOf(prototype)) !== interceptor) return undefined;
    return guards.guardOf(own.constructor as Type, member);
  }
  // A proxy keeps what others read from the method: BullMQ its length, MikroORM that it is async.
  const interceptor = new Proxy(method, {
    apply(_method, instance: Guarded, args: unknown[]): unknown {
      const guard = findGuard(instance);
      return guard ? guard(instance, method, args) : method.apply(instance, args);
    },
  });
  // Nest keeps routes and timers as metadata of the function.
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), interceptor);
  }
  Reflect.defineMetadata(OUTERMOST, interceptor, prototype, member);
  return interceptor;
}

/**
 * Intercepts a member in place, whether the class declares or inherits it. This puts the guard
 * around every other decorator, so that a transaction commits before its lock is freed, and a
 * tracer does not take a job that must wait for one that failed.
 */
export function intercept(prototype: object, member: string | symbol): void {
  const method: unknown = Reflect.get(prototype, member);
  if (typeof method !== 'function') return;
  const value = intercepted(prototype, member, method as Method);
  if (value === method) return;
  Object.defineProperty(prototype, member, { value, writable: true, configurable: true });
}
