import { Inject, type Type } from '@nestjs/common';

export type Method = (this: object, ...args: unknown[]) => unknown;

/** Stands between a caller and a method. */
export type Guard = (instance: object, method: Method, args: unknown[]) => unknown;

/** One app's guards. A class is shared by every app in the process, so its instances carry this. */
export interface Guards {
  guardOf(type: Type, member: string | symbol): Guard | undefined;
}

/** The token of the app's `Guards`. Nest prints it when the import is missing. */
export const GUARDS = 'nestjs-scheduling: import SchedulingModule.forRoot()';

const GUARDS_PROPERTY = Symbol.for(GUARDS);
const INTERCEPTED = 'nestjs-scheduling:intercepted';

type Guarded = { [GUARDS_PROPERTY]?: Guards };

/** Has Nest hand the app's guards to every instance of a class and of its subclasses. */
export function injectGuards(prototype: object): void {
  Inject(GUARDS)(prototype, GUARDS_PROPERTY);
}

/** The same for an instance that Nest did not construct. */
export function attachGuards(instance: object, guards: Guards): void {
  (instance as Guarded)[GUARDS_PROPERTY] = guards;
}

/**
 * `method`, with each call sent through the guard that the instance's app has for it, if any.
 * However many decorators ask, a member is intercepted once.
 */
export function intercepted(prototype: object, member: string | symbol, method: Method): Method {
  if (Reflect.hasOwnMetadata(INTERCEPTED, prototype, member)) return method;
  Reflect.defineMetadata(INTERCEPTED, true, prototype, member);

  function findGuard(guards: Guards, own: object): Guard | undefined {
    // A call through `super` has passed the subclass's interceptor already.
    if (own !== prototype && Reflect.hasOwnMetadata(INTERCEPTED, own, member)) return undefined;
    return guards.guardOf(own.constructor as Type, member);
  }
  function interceptor(this: Guarded | undefined, ...args: unknown[]): unknown {
    const guards = this?.[GUARDS_PROPERTY];
    const guard = guards && findGuard(guards, Object.getPrototypeOf(this) as object);
    return guard ? guard(this!, method, args) : method.apply(this!, args);
  }
  return disguised(interceptor, method);
}

/** Intercepts a member in place, whether the class declares or inherits it. */
export function intercept(prototype: object, member: string | symbol): void {
  const method: unknown = Reflect.get(prototype, member);
  if (typeof method !== 'function') return;
  const value = intercepted(prototype, member, method as Method);
  if (value === method) return;
  Object.defineProperty(prototype, member, { value, writable: true, configurable: true });
}

// Nest keeps routes and timers as metadata of the function, and BullMQ reads its length.
function disguised(interceptor: Method, method: Method): Method {
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), interceptor);
  }
  return Object.defineProperties(interceptor, {
    name: { value: method.name },
    length: { value: method.length },
  });
}
