import type { Type } from '@nestjs/common';
import { INQUIRER, REQUEST } from '@nestjs/core';
import type { Runtime } from '../coordination/runtime.js';
import {
  enhancersOf,
  isFactory,
  isSingleton,
  type Module,
  watchFactory,
  type Wrapper,
  wrappersOf,
} from './compat/container.js';
import { allTaskMarks, isTaskMark, type Mark, marksOf } from './marks.js';
import {
  classOf,
  classOfInstance,
  labelOf,
  misplaced,
  type Provider,
  tokenOf,
} from './providers.js';
import { listOf } from './word-list.js';

const ADVICE =
  'A request-scoped or transient factory shows its class only through its token: write ' +
  '{ provide: TheClass, useFactory }, or move the task to a class provider.';

/** Reports the task decorators on classes that Nest makes but discovery cannot schedule. */
export class StrayTasks {
  /** The marks of the app's providers, and those that have been reported. */
  private readonly known = new Set<Mark>();

  constructor(private readonly runtime: Runtime) {}

  check(modules: readonly Module[], providers: readonly Provider[]): void {
    for (const mark of providers.flatMap(({ type }) => marksOf(type))) this.known.add(mark);
    for (const enhancer of enhancersOf(modules)) this.checkEnhancer(enhancer);
    const factories = wrappersOf(modules).filter(isLateFactory);
    for (const factory of factories) {
      watchFactory(factory, (instance) => this.checkInstance(factory, instance));
    }
    this.warnOfUnprovided(factories);
  }

  private checkEnhancer(enhancer: Wrapper): void {
    const type = classOf(enhancer);
    const [mark] = this.straysOf(type);
    if (!mark) return;
    const why = 'has no effect on a guard, interceptor, pipe, filter or middleware.';
    throw misplaced(type!, mark, `${why} Move the task to a provider.`);
  }

  // Throwing would fail the request that happened to need the instance.
  private checkInstance(factory: Wrapper, instance: unknown): void {
    const type = classOfInstance(instance);
    for (const mark of this.straysOf(type)) {
      this.known.add(mark);
      const why = `has no effect, because the factory of "${tokenOf(factory)}" makes its class.`;
      const origin = { name: labelOf(type!, mark.member), source: 'task' } as const;
      this.runtime.report(misplaced(type!, mark, `${why} ${ADVICE}`), origin);
    }
  }

  // This cannot fail the boot: an app may load a class that it does not provide, on purpose.
  private warnOfUnprovided(factories: readonly Wrapper[]): void {
    if (factories.length === 0) return;
    const strays = allTaskMarks().filter((mark) => !this.known.has(mark));
    const suspects = factories.filter((factory) => !marksOf(classOf(factory) ?? null).length);
    if (strays.length === 0 || suspects.length === 0) return;
    const decorators = strays.map(
      ({ decorator, declaredIn, member }) =>
        `@${decorator} on ${labelOf(declaredIn as Type, member)}`,
    );
    const tokens = suspects.map((factory) => `"${tokenOf(factory)}"`);
    this.runtime.log.warn(
      `No provider is known to have ${listOf(decorators)}, so that does not run here. It may ` +
        `come from the factory of ${listOf(tokens)}. ${ADVICE}`,
    );
  }

  private straysOf(type: Type | undefined): Mark[] {
    return marksOf(type ?? null).filter((mark) => isTaskMark(mark) && !this.known.has(mark));
  }
}

/** Whether it is a factory of the app's that makes instances after the boot. */
function isLateFactory(wrapper: Wrapper): boolean {
  const isNests = wrapper.token === REQUEST || wrapper.token === INQUIRER;
  return isFactory(wrapper) && !isSingleton(wrapper) && !isNests;
}
