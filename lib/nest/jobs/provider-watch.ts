import type { Type } from '@nestjs/common';
import { LazyModuleLoader, type ModulesContainer } from '@nestjs/core';
import {
  allWrappersOf,
  isFactory,
  type Module,
  watchClass,
  watchFactory,
} from '../compat/container.js';
import { aroundLazyLoads } from '../compat/lazy-modules.js';
import { classOfInstance, type Wrapper } from '../providers.js';

export interface ProviderListener {
  /** A class that Nest will construct. Returns whether each of its instances is to be reported. */
  onClass(type: Type, wrapper: Wrapper): boolean;
  /** It may be reported more than once, and an instance of a class before it is constructed. */
  onInstance(type: Type, instance: object, wrapper: Wrapper): void;
  /** Every provider of a lazily loaded module has been made. A throw fails the load. */
  onLazyLoad(): void;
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
  scan(modules: readonly Module[] = [...this.modules.values()]): void {
    for (const wrapper of allWrappersOf(modules)) {
      const report = (instance: unknown): void => this.report(instance, wrapper);
      report(wrapper.instance);
      if (this.watched.has(wrapper) || !wrapper.metatype) continue;
      this.watched.add(wrapper);
      if (isFactory(wrapper)) watchFactory(wrapper, report);
      else if (this.listener.onClass(wrapper.metatype as Type, wrapper)) {
        watchClass(wrapper, report);
      }
    }
  }

  private watchLazyLoads(lazyLoader: LazyModuleLoader): void {
    if (this.watched.has(lazyLoader)) return;
    this.watched.add(lazyLoader);
    aroundLazyLoads(
      lazyLoader,
      (modules) => this.scan(modules),
      () => this.listener.onLazyLoad(),
    );
  }

  private report(instance: unknown, wrapper: Wrapper): void {
    const type = classOfInstance(instance);
    if (type === LazyModuleLoader) this.watchLazyLoads(instance as LazyModuleLoader);
    if (typeof type === 'function') this.listener.onInstance(type, instance as object, wrapper);
  }
}
