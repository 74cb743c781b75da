import type { Type } from '@nestjs/common';
import { INQUIRER, REQUEST } from '@nestjs/core';
import type { Runtime } from '../coordination/runtime.js';
import { outsideContext } from '../support/context.js';
import {
  enhancersOf,
  isFactory,
  isSingleton,
  type Module,
  sourceOfFactory,
  watchFactory,
  type Wrapper,
  wrappersOf,
} from './compat/container.js';
import { hasStableName } from './default-name.js';
import { allTaskAndLeaderMarks, isTaskOrLeaderMark, type Mark, marksOf } from './marks.js';
import {
  classOf,
  classOfInstance,
  labelOf,
  misplaced,
  type Provider,
  providerOf,
  tokenOf,
} from './providers.js';
import { listOf } from './word-list.js';

const ADVICE =
  'A request-scoped or transient factory shows its class only through its token: write ' +
  '{ provide: TheClass, useFactory }, or move the method to a class provider.';

/** Deals with tasks and leaders in classes that Nest makes, but that the boot cannot see as providers. */
export class StrayTasks {
  /** The marks of the app's providers, and those that have been reported. */
  private readonly known = new Set<Mark>();

  constructor(
    private readonly runtime: Runtime,
    private readonly add: (providers: readonly Provider[]) => Promise<void>,
  ) {}

  check(modules: readonly Module[], providers: readonly Provider[]): void {
    for (const mark of providers.flatMap(({ type }) => marksOf(type))) this.known.add(mark);
    for (const enhancer of enhancersOf(modules)) this.checkEnhancer(enhancer);
    const factories = wrappersOf(modules).filter(isLateFactory);
    this.checkUnprovided(factories);
    for (const factory of factories) {
      watchFactory(factory, (instance) => {
        const type = classOfInstance(instance);
        const strays = this.straysOf(type);
        if (strays.length > 0) void outsideContext(() => this.adopt(factory, type!, strays));
      });
    }
  }

  private checkEnhancer(enhancer: Wrapper): void {
    const type = classOf(enhancer);
    const [mark] = this.straysOf(type);
    if (!mark) return;
    const why = 'has no effect on a guard, interceptor, pipe, filter or middleware.';
    throw misplaced(type!, mark, `${why} Move the method to a provider.`);
  }

  /** Adds the tasks and leaders of a class that a factory has only now shown. */
  private async adopt(factory: Wrapper, type: Type, strays: readonly Mark[]): Promise<void> {
    for (const mark of strays) this.known.add(mark);
    const source = strays[0]!.decorator === 'Leader' ? 'leader' : 'task';
    const origin = { name: labelOf(type, strays[0]!.member), source } as const;
    const why = `took effect only now that the factory of "${tokenOf(factory)}" has made its class.`;
    try {
      await this.add([providerOf(factory, type)]);
      this.runtime.report(misplaced(type, strays[0]!, `${why} ${ADVICE}`), origin);
    } catch (error) {
      // Throwing would fail the request that happened to need the instance.
      this.runtime.report(error, origin);
    }
  }

  // Calling a factory to learn its class would run the app's code for a request that nobody made.
  private checkUnprovided(factories: readonly Wrapper[]): void {
    const suspects = factories.filter((factory) => !marksOf(classOf(factory) ?? null).length);
    if (suspects.length === 0) return;
    const strays = allTaskAndLeaderMarks().filter((mark) => !this.known.has(mark));
    for (const mark of strays) {
      const type = mark.declaredIn as Type;
      const maker = suspects.find((factory) => constructs(factory, type));
      if (maker) throw hiddenBy(maker, type, mark);
    }
    if (strays.length > 0) this.warnOfUnprovided(strays, suspects);
  }

  // This cannot fail the boot: an app may load a class that it does not provide, on purpose.
  private warnOfUnprovided(strays: readonly Mark[], suspects: readonly Wrapper[]): void {
    const decorators = strays.map(
      ({ decorator, declaredIn, member }) =>
        `@${decorator} on ${labelOf(declaredIn as Type, member)}`,
    );
    const tokens = suspects.map((factory) => `"${tokenOf(factory)}"`);
    this.runtime.log.warn(
      `No provider is known to have ${listOf(decorators)}. If it comes from the factory of ` +
        `${listOf(tokens)}, it runs here only once that has been called. ${ADVICE}`,
    );
  }

  private straysOf(type: Type | undefined): Mark[] {
    return marksOf(type ?? null).filter(
      (mark) => isTaskOrLeaderMark(mark) && !this.known.has(mark),
    );
  }
}

/** Whether it is a factory of the app's that makes instances after the boot. */
function isLateFactory(wrapper: Wrapper): boolean {
  const isNests = wrapper.token === REQUEST || wrapper.token === INQUIRER;
  return isFactory(wrapper) && !isSingleton(wrapper) && !isNests;
}

/** Whether the factory's own code says `new TheClass`, or `new some_module.TheClass`. */
function constructs(factory: Wrapper, type: Type): boolean {
  const constructed = [...sourceOfFactory(factory).matchAll(/\bnew\s+(?:[\w$]+\.)*([\w$]+)/g)];
  return hasStableName(type) && constructed.some(([, name]) => name === type.name);
}

function hiddenBy(factory: Wrapper, type: Type, mark: Mark): Error {
  const why = `has no effect, because the factory of "${tokenOf(factory)}" makes its class.`;
  return misplaced(type, mark, `${why} ${ADVICE}`);
}
