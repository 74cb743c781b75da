import type { Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { isThenable } from '../../support/contain.js';
import { classOfInstance, type Wrapper } from '../providers.js';

export interface ProviderListener {
  /** A class that Nest will construct. */
  onClass(type: Type, wrapper: Wrapper): void;
  /** It may be reported more than once, and an instance of a class before it is constructed. */
  onInstance(type: Type, instance: object, wrapper: Wrapper): void;
}

export function allWrappers(modules: ModulesContainer): Wrapper[] {
  return [...modules.values()]
    .flatMap((module) => [...module.controllers.values(), ...module.providers.values()])
    .filter((wrapper) => !wrapper.isAlias);
}

/**
 * Reports each provider before anything else can use it. A lifecycle hook would be too late for a
 * dispatch from a constructor, a factory or a module that Nest happens to start first.
 */
export class ProviderWatch {
  private readonly watched = new WeakSet<Wrapper>();

  constructor(
    private readonly modules: ModulesContainer,
    private readonly listener: ProviderListener,
  ) {}

  /** May be called again, for modules and instances that have appeared since. */
  scan(): void {
    for (const wrapper of allWrappers(this.modules)) {
      this.report(wrapper.instance, wrapper);
      if (this.watched.has(wrapper)) continue;
      this.watched.add(wrapper);
      if (wrapper.metatype && !wrapper.inject) {
        this.listener.onClass(wrapper.metatype as Type, wrapper);
      } else if (wrapper.metatype) this.watchFactory(wrapper);
    }
  }

  private watchFactory(wrapper: Wrapper): void {
    wrapper.metatype = new Proxy(wrapper.metatype!, {
      apply: (factory, self, args) => {
        const made: unknown = Reflect.apply(factory, self, args);
        if (!isThenable(made)) return this.report(made, wrapper);
        return Promise.resolve(made).then((instance) => this.report(instance, wrapper));
      },
    });
  }

  private report(instance: unknown, wrapper: Wrapper): unknown {
    const type = classOfInstance(instance);
    if (typeof type === 'function') this.listener.onInstance(type, instance as object, wrapper);
    return instance;
  }
}
