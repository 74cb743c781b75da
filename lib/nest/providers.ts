import type { Type } from '@nestjs/common';
import type { DiscoveryService, ModulesContainer } from '@nestjs/core';
import { SchedulingError } from '../support/errors.js';
import { type Mark, marksOf, withoutReplaced } from './marks.js';

export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

/** A provider or controller of the app, with our decorators on its class. */
export interface Provider {
  readonly wrapper: Wrapper;
  readonly type: Type;
  /** A subclass's use of a decorator on a member replaces its base class's. */
  readonly marks: readonly Mark[];
  marksOn(member: Mark['member']): readonly Mark[];
}

/** Set by @Cron, @Interval and @Timeout of @nestjs/schedule. */
export const NEST_SCHEDULER_TYPE = 'SCHEDULER_TYPE';

/** Every provider and controller. A class that several modules provide appears once for each. */
export function findProviders(discovery: DiscoveryService): Provider[] {
  return [...discovery.getControllers(), ...discovery.getProviders()].flatMap((wrapper) => {
    const type = classOf(wrapper);
    if (wrapper.isAlias || typeof type !== 'function') return [];
    const declared = marksOf(type);
    for (const mark of declared) checkPlace(type, mark);
    const marks = withoutReplaced(declared, (mark) => `${mark.decorator} ${String(mark.member)}`);
    return [{ wrapper, type, marks, marksOn: indexByMember(marks) }];
  });
}

// Searching the list for each member would be quadratic in a class with many tasks.
function indexByMember(marks: readonly Mark[]): Provider['marksOn'] {
  const byMember = new Map<Mark['member'], readonly Mark[]>();
  const marksOn: Provider['marksOn'] = (member) => byMember.get(member) ?? [];
  for (const mark of marks) byMember.set(mark.member, [...marksOn(mark.member), mark]);
  return marksOn;
}

/** The providers of a package that we must not import, by the names of their classes. */
export function wrappersNamed(modules: ModulesContainer, module: string, type: string): Wrapper[] {
  return [...modules.values()]
    .filter(({ metatype }) => metatype.name === module)
    .flatMap(({ providers }) => [...providers.values()])
    .filter(({ metatype }) => metatype?.name === type);
}

/** Whether a timer calls this method, be it ours or that of @nestjs/schedule. */
export function isTaskMethod(
  { type, marks }: Pick<Provider, 'type' | 'marks'>,
  member: string | symbol,
): boolean {
  return (
    marks.some((mark) => mark.decorator === 'Scheduled' && mark.member === member) ||
    Reflect.hasMetadata(NEST_SCHEDULER_TYPE, methodOf(type, member))
  );
}

export function methodOf(type: Type, member: string | symbol): (...args: unknown[]) => unknown {
  return (type.prototype as Record<string | symbol, () => unknown>)[member]!;
}

/** `Class.method`, or `Class` for a mark on the class itself. */
export function labelOf(type: Type, member: string | symbol | undefined): string {
  return member === undefined ? type.name : `${type.name}.${String(member)}`;
}

export function misplaced(type: Type, mark: Mark, why: string): SchedulingError {
  const label = labelOf(type, mark.member);
  return new SchedulingError('INVALID_DECORATOR', `@${mark.decorator} on ${label} ${why}`);
}

// For useValue and useFactory providers only the instance knows the class.
function classOf(wrapper: Wrapper): Type | undefined {
  if (wrapper.metatype && !wrapper.inject) return wrapper.metatype as Type;
  return classOfInstance(wrapper.instance);
}

export function classOfInstance(instance: unknown): Type | undefined {
  if (typeof instance !== 'object' || instance === null) return undefined;
  return (Object.getPrototypeOf(instance) as { constructor?: Type } | null)?.constructor;
}

export function checkPlace(type: Type, mark: Mark): void {
  if (mark.place !== 'other') return;
  throw misplaced(type, mark, 'has no effect. Put it on an instance method.');
}
