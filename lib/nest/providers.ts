import type { Type } from '@nestjs/common';
import { SchedulingError } from '../support/errors.js';
import {
  isFactory,
  isSingleton,
  type Module,
  someInstanceOf,
  type Wrapper,
  wrappersOf,
} from './compat/container.js';
import { timerOf } from './compat/schedule.js';
import { groupBy } from './group-by.js';
import { isTrigger, type Mark, marksOf, withoutReplaced } from './marks.js';

export type { Wrapper };

/** A provider or controller of the app, with our decorators on its class. */
export interface Provider {
  readonly wrapper: Wrapper;
  readonly type: Type;
  /** A subclass's use of a decorator on a member replaces its base class's. */
  readonly marks: readonly Mark[];
  marksOn(member: Mark['member']): readonly Mark[];
}

/** Every provider and controller. A class that several modules provide appears once for each. */
export function findProviders(modules: readonly Module[]): Provider[] {
  return wrappersOf(modules).flatMap((wrapper) => {
    const type = classOf(wrapper);
    return typeof type === 'function' ? [providerOf(wrapper, type)] : [];
  });
}

export function providerOf(wrapper: Wrapper, type: Type): Provider {
  const declared = marksOf(type);
  for (const mark of declared) checkPlace(type, mark);
  const marks = withoutReplaced(declared, (mark) => `${mark.decorator} ${String(mark.member)}`);
  return { wrapper, type, marks, marksOn: indexByMember(marks) };
}

// Searching the list for each member would be quadratic in a class with many tasks.
function indexByMember(marks: readonly Mark[]): Provider['marksOn'] {
  const byMember = groupBy(marks, ({ member }) => member);
  return (member) => byMember.get(member) ?? [];
}

/** Whether a timer calls this method, be it ours or that of @nestjs/schedule. */
export function isTaskMethod(
  { type, marks }: Pick<Provider, 'type' | 'marks'>,
  member: string | symbol,
): boolean {
  return scheduledMembers(marks).has(member) || timerOf(methodOf(type, member)) !== undefined;
}

const scheduledByMarks = new WeakMap<readonly Mark[], ReadonlySet<Mark['member']>>();

// Remembered, since it is asked for once for each mark of a class.
function scheduledMembers(marks: readonly Mark[]): ReadonlySet<Mark['member']> {
  if (!scheduledByMarks.has(marks)) {
    const scheduled = marks.filter(isTrigger);
    scheduledByMarks.set(marks, new Set(scheduled.map(({ member }) => member)));
  }
  return scheduledByMarks.get(marks)!;
}

export function methodOf(type: Type, member: string | symbol): (...args: unknown[]) => unknown {
  return (type.prototype as Record<string | symbol, () => unknown>)[member]!;
}

/** `Class.method`, or `Class` for a mark on the class itself. */
export function labelOf(type: Type, member: string | symbol | undefined): string {
  return member === undefined ? type.name : `${type.name}.${String(member)}`;
}

/** The provider's token as a person would write it. */
export function tokenOf({ token }: Wrapper): string {
  if (typeof token === 'function') return token.name;
  return typeof token === 'symbol' ? (token.description ?? '') : token;
}

export function moduleOf({ host }: Wrapper): string {
  return host!.metatype.name;
}

export function misplaced(type: Type, mark: Mark, why: string): SchedulingError {
  const label = labelOf(type, mark.member);
  return new SchedulingError('INVALID_DECORATOR', `@${mark.decorator} on ${label} ${why}`);
}

/**
 * For a value or a factory only the instance knows the class. A request-scoped or transient factory
 * may have made none yet, and then a token that is a class stands for it.
 */
export function classOf(wrapper: Wrapper): Type | undefined {
  if (wrapper.metatype && !isFactory(wrapper)) return wrapper.metatype as Type;
  const { token } = wrapper;
  const promised = !isSingleton(wrapper) && typeof token === 'function' ? token : undefined;
  return classOfInstance(someInstanceOf(wrapper)) ?? (promised as Type | undefined);
}

export function classOfInstance(instance: unknown): Type | undefined {
  if (typeof instance !== 'object' || instance === null) return undefined;
  return (Object.getPrototypeOf(instance) as { constructor?: Type } | null)?.constructor;
}

export function checkPlace(type: Type, mark: Mark): void {
  if (mark.place !== 'other') return;
  throw misplaced(type, mark, 'has no effect. Put it on an instance method.');
}
