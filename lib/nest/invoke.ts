import { ContextIdFactory } from '@nestjs/core';
import { isSingleton, moduleRefOf } from './compat/container.js';
import type { Provider } from './providers.js';

type Instance = Record<string | symbol, (...args: unknown[]) => unknown>;

export type Invoke = (args: unknown[], lease?: { throwIfAborted(): void }) => unknown;

/**
 * A function that calls the provider's method. A request-scoped or transient provider is made
 * afresh for each call, and finds the call's argument under `REQUEST`.
 */
export function invoker({ wrapper }: Provider, member: string | symbol): Invoke {
  if (isSingleton(wrapper)) return (args) => (wrapper.instance as Instance)[member]!(...args);

  const moduleRef = moduleRefOf(wrapper.host!);
  return async (args, lease) => {
    const contextId = ContextIdFactory.create();
    moduleRef.registerRequestByContextId(args[0], contextId);
    const instance = await moduleRef.resolve<Instance>(wrapper.token as string, contextId, {
      strict: true,
    });
    // Making the provider and its dependencies may have outlasted the lease.
    lease?.throwIfAborted();
    return instance[member]!(...args);
  };
}

/** The same for providers that share one instance. */
export function identityOf({ wrapper }: Provider): unknown {
  return isSingleton(wrapper) ? wrapper.instance : wrapper;
}
