import type { Type } from '@nestjs/common';
import { SchedulingError } from '../../support/errors.js';
import type { Wrapper } from '../providers.js';

/**
 * Refuses a class with guarded methods that is provided under two tokens. Its instances may be two
 * copies of one service, which must share their locks, or two services, which must not.
 */
export class ProviderTokens {
  private readonly tokens = new Map<Type, Wrapper['token']>();
  private readonly instances = new WeakSet<object>();

  /** `label` names one of the class's policies. */
  note(type: Type, instance: object, { token }: Wrapper, label: string): void {
    // A factory may hand on the instance of another provider.
    if (this.instances.has(instance)) return;
    const first = this.tokens.get(type) ?? token;
    if (first !== token) {
      throw new SchedulingError(
        'INVALID_DECORATOR',
        `${label} cannot tell apart the calls of two instances, provided as ${nameOf(first)} ` +
          `and ${nameOf(token)}. If they are one service, provide the second with useExisting. ` +
          `If not, give each a class of its own: class Other${type.name} extends ${type.name} {}`,
      );
    }
    this.tokens.set(type, token);
    this.instances.add(instance);
  }
}

function nameOf(token: Wrapper['token']): string {
  return typeof token === 'function' ? token.name : `"${String(token)}"`;
}
