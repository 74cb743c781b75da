import { type ForwardReference, Inject, type InjectionToken } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { Wrapper } from './container.js';
import { unsupported } from './unsupported.js';

/** The providers that a factory asked for. */
export interface SettledProviders {
  readonly values: readonly { readonly token: string; readonly value: unknown }[];
  /** The tokens of those that cannot be made before the factory has ended. */
  readonly waiting: readonly string[];
}

/**
 * Lets the factory of `asker` wait for every provider whose token matches, in whichever module.
 * `inject` cannot, as it needs the tokens in advance and sees only what a module exports.
 */
export async function settledProviders(
  modules: ModulesContainer,
  asker: InjectionToken,
  tokens: RegExp,
): Promise<SettledProviders> {
  const all = [...modules.values()].flatMap((module) => [...module.providers.values()]);
  const wanted = all.filter(({ token }) => typeof token === 'string' && tokens.test(token));
  if (wanted.length === 0) return { values: [], waiting: [] };
  checkInjector(all.find(({ token }) => token === asker));
  const dependents = dependentsOf(asker, all);
  const free = wanted.filter((wrapper) => !dependents.has(wrapper));

  const values = await Promise.all(
    free.map(async (wrapper) => {
      // Nest starts on all providers at once. This promise resolves to the error of one that fails.
      const error: unknown = await wrapper.settlementSignal?.asPromise();
      if (error) throw error;
      return { token: wrapper.token as string, value: wrapper.instance as unknown };
    }),
  );
  const waiting = wanted.filter((wrapper) => dependents.has(wrapper));
  return { values, waiting: waiting.map(({ token }) => token as string) };
}

/** `asking` is a provider whose factory is running, so Nest must have given it a signal. */
function checkInjector(asking: Wrapper | undefined): void {
  class Probe {
    @Inject('property') readonly property: unknown;
    constructor(@Inject('parameter') readonly parameter: unknown) {}
  }
  const isKnown =
    typeof asking?.settlementSignal?.asPromise === 'function' &&
    injectedBy({ metatype: Probe }).join() === 'parameter,property';
  if (!isKnown) throw unsupported('@nestjs/core', "wait for BullMQ's configuration");
}

/** The providers that inject `token`, directly or through others. */
function dependentsOf(token: InjectionToken, all: Wrapper[]): Set<Wrapper> {
  const injectors = new Map<unknown, Wrapper[]>();
  for (const wrapper of all) {
    for (const injected of injectedBy(wrapper)) {
      if (injectors.has(injected)) injectors.get(injected)!.push(wrapper);
      else injectors.set(injected, [wrapper]);
    }
  }
  const dependents = new Set(injectors.get(token));
  // A set's iterator also visits what is added on the way.
  for (const { token: next } of dependents) {
    for (const wrapper of injectors.get(next) ?? []) dependents.add(wrapper);
  }
  return dependents;
}

function injectedBy({ inject, metatype }: Pick<Wrapper, 'inject' | 'metatype'>): unknown[] {
  if (inject) return inject.map((entry) => tokenOf((entry as { token?: unknown })?.token ?? entry));
  if (typeof metatype !== 'function') return [];
  const read = <Item>(key: string): Item[] => (Reflect.getMetadata(key, metatype) as Item[]) ?? [];
  const parameters = [...read<unknown>('design:paramtypes')];
  for (const { index, param } of read<{ index: number; param: unknown }>('self:paramtypes')) {
    parameters[index] = param;
  }
  const properties = read<{ type: unknown }>('self:properties_metadata').map(({ type }) => type);
  return [...parameters, ...properties].map(tokenOf);
}

function tokenOf(reference: unknown): unknown {
  return (reference as Partial<ForwardReference<() => unknown>>)?.forwardRef?.() ?? reference;
}
