import type { ReportCollapse } from '../collapse-reporter.js';
import { HandlerLocks } from '../handler-locks.js';
import { idOfCall } from '../identity.js';
import type { OverlapPolicy } from '../policy.js';
import type { Policies } from '../policy-table.js';
import type { JobServices } from '../services.js';
import { DebouncedCalls } from './debounced-calls.js';
import { callExclusively, detached } from './exclusive-call.js';
import { GuardedMethod, type Proceed } from './guarded-method.js';
import { callUniquely } from './unique-call.js';

/** Applies the policies of one service method to its calls: first collapse, then take turns. */
export class MethodGuard {
  private readonly method: GuardedMethod;
  private readonly report: ReportCollapse | undefined;
  private readonly debounced: DebouncedCalls | undefined;

  constructor(
    name: string,
    private readonly policies: Policies,
    { runtime, collapses }: JobServices,
  ) {
    const { collapse } = policies;
    this.method = new GuardedMethod(name, runtime);
    this.report = collapse && collapses.for({ method: name }, collapse);
    if (collapse?.mode === 'debounce') {
      this.debounced = new DebouncedCalls(this.method, collapse, this.report!);
    }
  }

  call(args: readonly unknown[], body: Proceed): Promise<unknown> {
    const { name, runtime } = this.method;
    const locks = new HandlerLocks();
    const applied = this.apply(args, locks, () => locks.run(body));
    const result = runtime.workload.track(applied, locks);
    // Few callers wait out a debounce, and a failure long after the call must not crash the app.
    if (this.debounced) result.catch((error) => runtime.report(error, { name, source: 'job' }));
    return result;
  }

  private async apply(
    args: readonly unknown[],
    locks: HandlerLocks,
    start: Proceed,
  ): Promise<unknown> {
    const { collapse, overlap } = this.policies;
    const inTurn = overlap ? this.turnTaker(overlap, args, locks) : (next: Proceed) => next();
    if (!collapse) return inTurn(start);

    const id = idOfCall(collapse, args);
    if (collapse.mode === 'debounce') {
      return this.debounced!.call(id, locks, () => detached(() => inTurn(start)));
    }
    return callUniquely(this.method, collapse, id, this.report!, (claim) => {
      if (collapse.mode !== 'unique') return inTurn(() => claim.release().then(start));
      // A claim that ends at `uniqueFor` is no reason to stop a call that has a turn of its own.
      if (!overlap || collapse.uniqueForMs === Infinity) locks.add(claim);
      return inTurn(start);
    });
  }

  private turnTaker(
    policy: OverlapPolicy,
    args: readonly unknown[],
    locks: HandlerLocks,
  ): (next: Proceed) => unknown {
    const id = idOfCall(policy, args);
    return (next) =>
      callExclusively(this.method, policy, id, (lock) => {
        locks.addFirst(lock);
        return next();
      });
  }
}
