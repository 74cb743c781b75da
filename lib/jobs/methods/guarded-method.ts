import type { Runtime } from '../../coordination/runtime.js';
import { identityKey } from '../identity.js';

/** The rest of a call: the next guard, or the method itself. */
export type Proceed = () => unknown;

/** One guarded service method. */
export class GuardedMethod {
  constructor(
    /** `Class.method`. */
    readonly name: string,
    readonly runtime: Runtime,
  ) {}

  /** The identity as people read it. */
  label(id: string): string {
    return identityKey(this.name, id);
  }

  key(kind: string, id: string): string {
    return this.runtime.key(kind, this.label(id));
  }
}
