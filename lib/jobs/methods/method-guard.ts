import type { ReportCollapse } from '../collapse-reporter.js';
import { HandlerLocks } from '../handler-locks.js';
import { idOfCall } from '../identity.js';
import { type Need, needOfCall } from '../needs.js';
import type { Policies } from '../policy-table.js';
import { askLimit, hasLimitFunction, readSize } from '../sizes.js';
import { makesWait, type WaitingPolicy } from '../policy.js';
import type { JobServices } from '../services.js';
import { DebouncedCalls } from './debounced-calls.js';
import { GuardedMethod, type Proceed } from './guarded-method.js';
import { callWithinLimits } from './limited-call.js';
import { detached } from './reentry.js';
import { callUniquely } from './unique-call.js';

/** Applies the policies of one service method to its calls: first collapse, then the limits. */
export class MethodGuard {
  private readonly method: GuardedMethod;
  private readonly report: ReportCollapse | undefined;
  private readonly waiting: WaitingPolicy[];
  private readonly debounced: DebouncedCalls | undefined;

  constructor(
    name: string,
    private readonly policies: Policies,
    { runtime, collapses }: JobServices,
  ) {
    const { collapse } = policies;
    this.method = new GuardedMethod(name, runtime);
    this.waiting = [...policies.lines.keys()].filter(makesWait);
    this.report = collapse && collapses.for({ method: name }, collapse);
    if (collapse?.mode === 'debounce') {
      this.debounced = new DebouncedCalls(this.method, collapse, this.report!);
    }
  }

  call(args: readonly unknown[], body: Proceed): Promise<unknown> {
    const { name, runtime } = this.method;
    const locks = new HandlerLocks();
    const applied = this.apply(args, locks, body);
    const result = runtime.workload.track(applied, locks);
    // Few callers wait out a debounce, and a failure long after the call must not crash the app.
    if (this.debounced) result.catch((error) => runtime.report(error, { name, source: 'job' }));
    return result;
  }

  private askLimits(args: readonly unknown[]): Promise<number[]> {
    const { clock } = this.method.runtime;
    return Promise.all(
      this.waiting.map(async (it) => readSize(it, await askLimit(it, args, clock))),
    );
  }

  private needsOf(args: readonly unknown[], answers: readonly number[]): Need[] {
    const { runtime, name } = this.method;
    return this.waiting.flatMap((policy, index) => {
      const size = answers[index] ?? ('size' in policy ? (policy.size as number) : 1);
      return size === Infinity
        ? []
        : needOfCall(runtime, name, this.policies, { policy, args, size });
    });
  }

  private async apply(
    args: readonly unknown[],
    locks: HandlerLocks,
    body: Proceed,
  ): Promise<unknown> {
    const { method, policies } = this;
    const { collapse } = policies;
    const needs = this.needsOf(
      args,
      this.waiting.some(hasLimitFunction) ? await this.askLimits(args) : [],
    );
    const inTurn = (onAdmitted?: () => Promise<void>): Promise<unknown> =>
      callWithinLimits({ method, needs, locks, body }, onAdmitted);
    if (!collapse) return inTurn();

    const id = idOfCall(collapse, args);
    if (collapse.mode === 'debounce') {
      return this.debounced!.call(id, locks, () => detached(inTurn));
    }
    return callUniquely(method, collapse, id, this.report!, (claim) => {
      if (collapse.mode !== 'unique') return inTurn(claim.release);
      // A claim that ends at `uniqueFor` is no reason to stop a call that has a turn of its own.
      if (needs.length === 0 || collapse.uniqueForMs === Infinity) locks.add(claim);
      return inTurn();
    });
  }
}
