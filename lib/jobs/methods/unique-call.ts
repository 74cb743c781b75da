import type { HeldLock } from '../../coordination/held-lock.js';
import type { ReportCollapse } from '../collapse-reporter.js';
import type { UniquePolicy } from '../policy.js';
import type { GuardedMethod } from './guarded-method.js';

/** Proceeds unless a call with this identity is under way. `proceed` may end the claim early. */
export async function callUniquely(
  method: GuardedMethod,
  policy: UniquePolicy,
  id: string,
  report: ReportCollapse,
  proceed: (claim: HeldLock) => unknown,
): Promise<unknown> {
  const { runtime } = method;
  const terms = runtime.leaseTerms(method.label(id), { capMs: policy.uniqueForMs });
  const lock = await runtime
    .backend(policy.via)
    .locks.acquire(method.key('call-unique', id), terms);
  if (!lock) return report(method.name, id);
  try {
    return await proceed(lock);
  } finally {
    await lock.release();
  }
}
