import type { LazyModuleLoader, ModuleRef, ModulesContainer } from '@nestjs/core';
import { type Module, moduleRefOf, withImports } from './container.js';
import { unsupported } from './unsupported.js';

type Listener = (modules: Module[]) => Promise<void>;

/**
 * Hands over each of the app's modules once its providers are made. Nest has no hook for a module
 * that is loaded lazily, so this wraps the app's `LazyModuleLoader`.
 */
export class ModuleWatch {
  private readonly eager: ReadonlySet<Module>;
  private readonly built: Set<Module>;
  /** Kept so that loading a module again waits for the listener too, and fails if that did. */
  private readonly handovers = new WeakMap<ModuleRef, Promise<void>>();
  private loadsUnderWay = 0;
  private listener: Listener | undefined;

  constructor(
    private readonly modules: ModulesContainer,
    loader: LazyModuleLoader,
  ) {
    this.eager = new Set(modules.values());
    this.built = new Set(this.eager);
    const load = loader.load.bind(loader);
    loader.load = (...args) => this.follow(load(...args));
  }

  isLazy(module: Module): boolean {
    return !this.eager.has(module);
  }

  /** Returns the modules so far. `listener` gets later ones, and `load()` waits for it. */
  subscribe(listener: Listener): Module[] {
    this.listener = listener;
    // A provider's factory may have loaded a module before the loader was wrapped.
    if (this.loadsUnderWay === 0) this.addBuilt([...this.modules.values()]);
    return [...this.modules.values()].filter((module) => this.built.has(module));
  }

  private async follow(loading: Promise<ModuleRef>): Promise<ModuleRef> {
    this.loadsUnderWay++;
    const moduleRef = await loading.finally(() => this.loadsUnderWay--);
    if (!this.handovers.has(moduleRef)) this.handovers.set(moduleRef, this.handOver(moduleRef));
    await this.handovers.get(moduleRef);
    return moduleRef;
  }

  private async handOver(moduleRef: ModuleRef): Promise<void> {
    const loaded = [...this.modules.values()].filter((module) => moduleRefOf(module) === moduleRef);
    const added = this.addBuilt(withImports(loaded));
    await this.listener?.(added);
  }

  private addBuilt(modules: Module[]): Module[] {
    const added = modules.filter((module) => !this.built.has(module));
    for (const module of added) this.built.add(module);
    return added;
  }
}

/** The private part of a `LazyModuleLoader` that makes the providers of new modules. */
interface InstanceLoader {
  createInstancesOfDependencies(modules: Map<string, Module>): Promise<void>;
}

/** Calls `before` and `after` around the making of each lazy load's providers. A throw fails it. */
export function aroundLazyLoads(
  lazyLoader: LazyModuleLoader,
  before: (modules: Module[]) => void,
  after: () => void,
): void {
  const loader = Reflect.get(lazyLoader, 'instanceLoader') as InstanceLoader | undefined;
  if (typeof loader?.createInstancesOfDependencies !== 'function') {
    throw unsupported('@nestjs/core', 'apply job policies in a lazily loaded module');
  }
  const create = loader.createInstancesOfDependencies.bind(loader);
  loader.createInstancesOfDependencies = async (modules) => {
    before([...modules.values()]);
    await create(modules);
    after();
  };
}
