import { SchedulingError } from '../support/errors.js';
import type { CollapsePolicy, OverlapPolicy, Policy } from './policy.js';

/** The policies of one job name or method. At least one is set. */
export interface Policies {
  readonly collapse: CollapsePolicy | undefined;
  readonly overlap: OverlapPolicy | undefined;
}

/** The policies of one processor or method, checked against each other. */
export class PolicyTable {
  private readonly byJob = new Map<string, Policies>();
  /** What holds for a job name that no policy names, and for every call of a method. */
  readonly general: Policies | undefined;

  constructor(readonly all: readonly Policy[]) {
    this.general = this.select(undefined);
    for (const { job } of all) {
      if (job !== undefined) this.byJob.set(job, this.select(job)!);
    }
  }

  of(jobName: string): Policies | undefined {
    return this.byJob.get(jobName) ?? this.general;
  }

  /** Whether two processors of one queue ask for the same. */
  equals(other: PolicyTable): boolean {
    return fingerprint(this.all) === fingerprint(other.all);
  }

  private select(job: string | undefined): Policies | undefined {
    const applying = this.all.filter((policy) => policy.job === undefined || policy.job === job);
    if (applying.length === 0) return undefined;
    return {
      collapse: narrowest(applying.filter((policy) => policy.mode !== 'without-overlapping')),
      overlap: narrowest(applying.filter((policy) => policy.mode === 'without-overlapping')),
    };
  }
}

/** A policy for one job name refines the same decorator's policy for all of them. */
function narrowest<P extends Policy>(policies: readonly P[]): P | undefined {
  for (const [index, policy] of policies.entries()) {
    const rival = policies
      .slice(index + 1)
      .find((other) => other.mode !== policy.mode || other.job === policy.job);
    if (rival) throw contradiction(policy, rival);
  }
  return policies.find((policy) => policy.job !== undefined) ?? policies[0];
}

function contradiction(first: Policy, second: Policy): SchedulingError {
  const job = first.job ?? second.job;
  return new SchedulingError(
    'INVALID_DECORATOR',
    `${first.label} and ${second.label} both apply to ` +
      `${job === undefined ? 'the same work' : `the job "${job}"`}, which can follow only one of ` +
      `them. Remove one or, on a processor, give each its own { job } name.`,
  );
}

function fingerprint(policies: readonly Policy[]): string {
  const described = policies.map((policy) =>
    JSON.stringify({ ...policy, label: undefined, id: String(policy.id) }),
  );
  return described.sort().join();
}
