// What we use of Nest's records of modules and providers.
import type { Type } from '@nestjs/common';
import { type DiscoveryService, ModuleRef, type ModulesContainer } from '@nestjs/core';
import { isThenable } from '../../support/contain.js';
import { unsupported } from './unsupported.js';

/** Nest's record of one provider or controller. */
export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

/** Nest's record of one module. */
export type Module = NonNullable<Wrapper['host']>;

const MODULE_MEMBERS = [
  'distance',
  'imports',
  'providers',
  'controllers',
  'injectables',
  'middlewares',
  'getProviderByKey',
];
const WRAPPER_MEMBERS = [
  'isDependencyTreeStatic',
  'isTransient',
  'getStaticTransientInstances',
  'getInstanceByContextId',
];

export function checkContainer(modules: ModulesContainer): void {
  const module = [...modules.values()][0]!;
  const isKnown =
    MODULE_MEMBERS.every((member) => member in module) &&
    WRAPPER_MEMBERS.every((member) => member in module.getProviderByKey(ModuleRef));
  if (!isKnown) throw unsupported('@nestjs/core', 'find tasks, and to drain them before shutdown');
}

/** Nest starts modules by falling distance from the root, and stops them in reverse. */
export function startLastAndStopFirst(modules: ModulesContainer, type: Type): void {
  for (const module of modules.values()) {
    if (module.metatype === type) module.distance = -1;
  }
}

/** Whether the root module leads to this one, which it does not for one that is loaded lazily. */
export function isImportedByRoot(modules: ModulesContainer, type: Type): boolean {
  // Nest registers a module of its own, and then the root.
  const imported = withImports([...modules.values()].slice(0, 2));
  return imported.some(({ metatype }) => metatype === type);
}

/** The modules, and all that they import at any depth. */
export function withImports(modules: readonly Module[]): Module[] {
  const found = new Set(modules);
  for (const module of found) module.imports.forEach((imported) => found.add(imported));
  return [...found];
}

/** The controllers and then the providers, which is the order of @nestjs/schedule. */
export function wrappersOf(modules: readonly Module[]): Wrapper[] {
  return [
    ...modules.flatMap(({ controllers }) => [...controllers.values()]),
    ...modules.flatMap(({ providers }) => [...providers.values()]),
  ].filter((wrapper) => !wrapper.isAlias);
}

/** The guards, interceptors, pipes, filters and middleware. */
export function enhancersOf(modules: readonly Module[]): Wrapper[] {
  return modules.flatMap((module) => [
    ...module.injectables.values(),
    ...module.middlewares.values(),
  ]);
}

/** The controllers, providers and injectable enhancers, without aliases. */
export function allWrappersOf(modules: readonly Module[]): Wrapper[] {
  return modules
    .flatMap(({ controllers, providers, injectables }) => [
      ...controllers.values(),
      ...providers.values(),
      ...injectables.values(),
    ])
    .filter((wrapper) => !wrapper.isAlias);
}

/** What Nest has injected into a provider's constructor, factory or properties. */
export function dependenciesOf(wrapper: Wrapper): Wrapper[] {
  const properties = wrapper.getPropertiesMetadata()?.map((property) => property.wrapper) ?? [];
  return [...(wrapper.getCtorMetadata() ?? []), ...properties].filter(Boolean);
}

export function moduleRefOf(module: Module): ModuleRef {
  return module.getProviderByKey<ModuleRef>(ModuleRef).instance;
}

export function isRequestScoped(wrapper: Wrapper): boolean {
  return !wrapper.isDependencyTreeStatic();
}

export function isSingleton(wrapper: Wrapper): boolean {
  return !isRequestScoped(wrapper) && !wrapper.isTransient;
}

export function isFactory(wrapper: Wrapper): boolean {
  return Boolean(wrapper.metatype && wrapper.inject);
}

/** One of the provider's instances, if Nest has made any outside a request. */
export function someInstanceOf(wrapper: Wrapper): unknown {
  return wrapper.instance ?? wrapper.getStaticTransientInstances()[0]?.instance;
}

/** The factories as the app wrote them, for those that are being watched. */
const ownFactories = new WeakMap<Wrapper, unknown>();

/** The source code of a provider's `useFactory`. */
export function sourceOfFactory(wrapper: Wrapper): string {
  return String(ownFactories.get(wrapper) ?? wrapper.metatype);
}

/** Shows `listener` each instance that a `useFactory` provider makes from now on. */
export function watchFactory(wrapper: Wrapper, listener: (instance: unknown) => void): void {
  const show = (instance: unknown): unknown => {
    listener(instance);
    return instance;
  };
  if (!ownFactories.has(wrapper)) ownFactories.set(wrapper, wrapper.metatype);
  wrapper.metatype = new Proxy(wrapper.metatype!, {
    apply(factory, self, args) {
      const made: unknown = Reflect.apply(factory, self, args);
      return isThenable(made) ? Promise.resolve(made).then(show) : show(made);
    },
  });
}

/** Shows `listener` each instance of a class provider, in any scope, before anything uses it. */
export function watchClass(wrapper: Wrapper, listener: (instance: unknown) => void): void {
  const lookUp = wrapper.getInstanceByContextId.bind(wrapper);
  wrapper.getInstanceByContextId = (...args) => {
    const found = lookUp(...args);
    listener(found?.instance);
    return found;
  };
}
