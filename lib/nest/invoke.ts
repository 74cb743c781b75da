import { ContextIdFactory, ModuleRef } from '@nestjs/core';
import type { Provider } from './providers.js';

type Instance = Record<string | symbol, (argument: unknown) => unknown>;

/**
 * A function that calls the provider's method. A request-scoped or transient provider is made
 * afresh for each call, and finds the call's argument under `REQUEST`.
 */
export function invoker(
  { wrapper }: Provider,
  member: string | symbol,
): (argument: unknown) => unknown {
  if (isSingleton(wrapper)) return (argument) => (wrapper.instance as Instance)[member]!(argument);

  const moduleRef = wrapper.host!.getProviderByKey<ModuleRef>(ModuleRef).instance;
  return async (argument) => {
    const contextId = ContextIdFactory.create();
    moduleRef.registerRequestByContextId(argument, contextId);
    const instance = await moduleRef.resolve<Instance>(wrapper.token as string, contextId, {
      strict: true,
    });
    return instance[member]!(argument);
  };
}

/** The same for providers that share one instance. */
export function identityOf({ wrapper }: Provider): unknown {
  return isSingleton(wrapper) ? wrapper.instance : wrapper;
}

function isSingleton(wrapper: Provider['wrapper']): boolean {
  return wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
}
