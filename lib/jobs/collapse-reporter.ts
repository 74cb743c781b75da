import type { Runtime } from '../coordination/runtime.js';
import { CollapseCounts, queueKey } from './collapse-counts.js';
import type { CollapsePolicy, Mode, OverlapPolicy, Policy } from './policy.js';

/** One job policy, for the dashboard and telemetry. It is safe to send as JSON. */
export interface JobPolicyRow {
  /** The queue's name, or `null` on a service method. */
  readonly queue: string | null;
  /** `Class.method`, or `null` on a processor. */
  readonly method: string | null;
  /** The job name that the policy is narrowed to, or `null` for all of them. */
  readonly job: string | null;
  readonly mode: Mode;
  /** The quiet time of a debounce, or how long a method's caller waits for its turn. */
  readonly waitMs: number | null;
  readonly maxWaitMs: number | null;
  readonly uniqueForMs: number | null;
  readonly expiresAtMs: number | null;
  readonly via: string | null;
  /** How many dispatches the cluster has dropped or superseded. */
  readonly collapsed: number;
  /** When that count began, in epoch milliseconds, if it is known. */
  readonly collapsedSince: number | null;
}

/** What a policy is declared on. */
export type Scope =
  | { readonly queue: string; readonly qualifiedName: string; readonly method?: undefined }
  | { readonly queue?: undefined; readonly method: string };

/** It keeps all that a row needs when it is sent as JSON. */
export type ListedPolicy = [Scope, CollapsePolicy | OverlapPolicy];

/** Tells of one dispatch that will never run. */
export type ReportCollapse = (name: string, id: string, jobId?: string) => void;

/** Raises the event for each collapsed dispatch, and counts it. */
export class CollapseReporter {
  private readonly counts: CollapseCounts;

  constructor(private readonly runtime: Runtime) {
    this.counts = new CollapseCounts(runtime);
  }

  for(scope: Scope, policy: CollapsePolicy): ReportCollapse {
    const event = policy.mode === 'debounce' ? 'JobDebounced' : 'UniqueJobSkipped';
    const key = this.countKey(scope, policy);
    return (name, id, jobId) => {
      this.counts.add(key);
      this.runtime.events.emit(event, () => ({ queue: scope.queue, name, id, jobId }));
    };
  }

  async rows(policies: readonly ListedPolicy[]): Promise<JobPolicyRow[]> {
    const counts = await this.counts.read(policies.map((entry) => this.countKey(...entry)));
    return policies.map(([scope, policy], index) => ({
      queue: scope.queue ?? null,
      method: scope.method ?? null,
      job: policy.job ?? null,
      mode: policy.mode,
      waitMs: limit(policy, 'waitMs'),
      maxWaitMs: limit(policy, 'maxWaitMs'),
      uniqueForMs: limit(policy, 'uniqueForMs'),
      expiresAtMs: limit(policy, 'expiresAtMs'),
      via: policy.via ?? null,
      collapsed: counts[index]?.count ?? 0,
      collapsedSince: counts[index]?.since ?? null,
    }));
  }

  private countKey(scope: Scope, { mode, job = '' }: Policy): string {
    return scope.queue === undefined
      ? this.runtime.key('collapsed', `${mode}/${scope.method}`)
      : queueKey('collapsed', `${mode}/${scope.qualifiedName}/${job}`);
  }
}

function limit(policy: Policy, name: string): number | null {
  const value: unknown = Reflect.get(policy, name);
  return Number.isFinite(value) ? (value as number) : null;
}
