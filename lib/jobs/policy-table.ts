import { SchedulingError } from '../support/errors.js';
import {
  type CollapsePolicy,
  isLimit,
  type LimitPolicy,
  makesWait,
  type OverlapPolicy,
  type Policy,
} from './policy.js';
import { checkMix } from './policy-mixes.js';

/** The policies of one job name or method. There is at least one. */
export interface Policies {
  readonly collapse: CollapsePolicy | undefined;
  readonly overlap: OverlapPolicy | undefined;
  /** Each with the name of its records, which no other limit of the table has. */
  readonly limits: ReadonlyMap<LimitPolicy, string>;
}

/** The policies of one processor or method, checked against each other. */
export class PolicyTable {
  private readonly limitNames: ReadonlyMap<LimitPolicy, string>;
  private readonly byJob = new Map<string, Policies>();
  /** What holds for a job name that no policy names, and for every call of a method. */
  readonly general: Policies | undefined;

  /** `routes` has the job names that a router knows. */
  constructor(
    readonly all: readonly Policy[],
    private readonly routes?: ReadonlySet<string>,
  ) {
    this.limitNames = nameLimits(all.filter(isLimit));
    this.general = this.select(undefined);
    for (const { job } of all) {
      if (job !== undefined) this.byJob.set(job, this.select(job)!);
    }
  }

  /** Whether any job can have to wait in a line. */
  get hasLines(): boolean {
    return this.all.some((policy) => makesWait(policy) || policy.mode === 'debounce');
  }

  get hasOrder(): boolean {
    return this.all.some((policy) => policy.mode === 'without-overlapping' && policy.isOrdered);
  }

  of(jobName: string): Policies | undefined {
    return this.byJob.get(jobName) ?? this.general;
  }

  /** For a worker. A job that its router cannot run uses no limit, but keeps its place in order. */
  toRun(jobName: string): Policies | undefined {
    const policies = this.of(jobName);
    if (!this.routes || this.routes.has(jobName)) return policies;
    const { overlap } = policies ?? {};
    return overlap?.isOrdered ? { collapse: undefined, overlap, limits: new Map() } : undefined;
  }

  /** Whether two processors of one queue ask for the same. */
  equals(other: PolicyTable): boolean {
    return fingerprint(this.all) === fingerprint(other.all);
  }

  private select(job: string | undefined): Policies | undefined {
    const applying = this.all.filter((policy) => policy.job === undefined || policy.job === job);
    if (applying.length === 0) return undefined;
    const policies = {
      collapse: narrowest(
        applying.filter((policy): policy is CollapsePolicy => !makesWait(policy)),
      ),
      overlap: narrowest(applying.filter((policy) => policy.mode === 'without-overlapping')),
      limits: new Map([...this.limitNames].filter(([policy]) => applying.includes(policy))),
    };
    checkMix(policies);
    return policies;
  }
}

// The size is no part of a name, so that a deploy which changes it keeps the count so far.
function nameLimits(limits: readonly LimitPolicy[]): Map<LimitPolicy, string> {
  const counts = new Map<string, number>();
  const nameOf = (policy: LimitPolicy): string => {
    const span = policy.mode === 'rate-limited' ? `.${policy.perMs}` : '';
    const name = `${policy.job ?? '*'}.${policy.id ? 'each' : 'all'}${span}`;
    const count = (counts.get(policy.mode + name) ?? 0) + 1;
    counts.set(policy.mode + name, count);
    return `${name}.${count}`;
  };
  return new Map(limits.map((policy) => [policy, nameOf(policy)]));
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
    JSON.stringify({ ...policy, label: undefined }, (_name, value: unknown) =>
      typeof value === 'function' ? String(value) : value,
    ),
  );
  return described.sort().join();
}
