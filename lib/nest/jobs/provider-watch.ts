import type { Type } from '@nestjs/common';
import { LazyModuleLoader, type ModulesContainer } from '@nestjs/core';
import { isThenable } from '../../support/contain.js';
import { classOfInstance, type Wrapper } from '../providers.js';

export interface ProviderListener {
  /** A class that Nest will construct. Returns whether each of its instances is to be reported. */
  onClass(type: Type, wrapper: Wrapper): boolean;
  /** It may be reported more than once, and an instance of a class before it is constructed. */
  onInstance(type: Type, instance: object, wrapper: Wrapper): void;
  /** Every provider of a lazily loaded module has been made. A throw fails the load. */
  onLazyLoad(): void;
}

type Modules = Pick<ModulesContainer, 'values'>;

/** The private part of a `LazyModuleLoader` that makes the providers of new modules. */
interface InstanceLoader {
  createInstancesOfDependencies(modules: Modules): Promise<void>;
}

export function allWrappers(modules: Modules): Wrapper[] {
  return [...modules.values()]
    .flatMap(({ controllers, providers, injectables }) => [
      ...controllers.values(),
      ...providers.values(),
      ...injectables.values(),
    ])
    .filter((wrapper) => !wrapper.isAlias);
}

/**
 * Reports each provider before anything else can use it. A lifecycle hook would be too late for a
 * dispatch from a constructor, a factory or a module that Nest happens to start first, and a lazily
 * loaded module has no hooks.
 */
export class ProviderWatch {
  private readonly watched = new WeakSet<Wrapper | LazyModuleLoader>();

  constructor(
    private readonly modules: ModulesContainer,
    private readonly listener: ProviderListener,
  ) {}

  /** May be called again, for modules and instances that have appeared since. */
  scan(modules: Modules = this.modules): void {
    for (const wrapper of allWrappers(modules)) {
      this.report(wrapper.instance, wrapper);
      if (this.watched.has(wrapper) || !wrapper.metatype) continue;
      this.watched.add(wrapper);
      if (wrapper.inject) this.watchFactory(wrapper);
      else if (this.listener.onClass(wrapper.metatype as Type, wrapper)) this.watchClass(wrapper);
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

  // Whatever uses an instance, in any scope, gets it through this method.
  private watchClass(wrapper: Wrapper): void {
    const lookUp = wrapper.getInstanceByContextId.bind(wrapper);
    wrapper.getInstanceByContextId = (...args) => {
      const found = lookUp(...args);
      this.report(found?.instance, wrapper);
      return found;
    };
  }

  private watchLazyLoads(lazyLoader: LazyModuleLoader): void {
    if (this.watched.has(lazyLoader)) return;
    this.watched.add(lazyLoader);
    const loader = Reflect.get(lazyLoader, 'instanceLoader') as InstanceLoader;
    const create = loader.createInstancesOfDependencies.bind(loader);
    loader.createInstancesOfDependencies = async (modules) => {
      this.scan(modules);
      await create(modules);
      this.listener.onLazyLoad();
    };
  }

  private report(instance: unknown, wrapper: Wrapper): unknown {
    const type = classOfInstance(instance);
    if (type === LazyModuleLoader) this.watchLazyLoads(instance as LazyModuleLoader);
    if (typeof type === 'function') this.listener.onInstance(type, instance as object, wrapper);
    return instance;
  }
}
