import type { ReportCollapse } from '../collapse-reporter.js';
import { idOfCall } from '../identity.js';
import type { CollapsePolicy, OverlapPolicy } from '../policy.js';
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
    const result = runtime.workload.track(this.apply(args, body));
    // Few callers wait out a debounce, and a failure long after the call must not crash the app.
    if (this.debounced) result.catch((error) => runtime.report(error, { name, source: 'job' }));
    return result;
  }

  private async apply(args: readonly unknown[], body: Proceed): Promise<unknown> {
    const { collapse, overlap } = this.policies;
    const inTurn = overlap ? this.turnTaker(overlap, args) : (proceed: Proceed) => proceed();
    return collapse ? this.collapse(collapse, args, body, inTurn) : inTurn(body);
  }

  private turnTaker(policy: OverlapPolicy, args: readonly unknown[]): (next: Proceed) => unknown {
    const id = idOfCall(policy, args);
    return (proceed) => callExclusively(this.method, policy, id, proceed);
  }

  private collapse(
    policy: CollapsePolicy,
    args: readonly unknown[],
    body: Proceed,
    inTurn: (next: Proceed) => unknown,
  ): Promise<unknown> {
    const id = idOfCall(policy, args);
    if (policy.mode === 'debounce') {
      return this.debounced!.call(id, () => detached(() => inTurn(body)));
    }
    return callUniquely(this.method, policy, id, this.report!, (endClaim) =>
      inTurn(policy.mode === 'unique' ? body : () => endClaim().then(body)),
    );
  }
}
