import { digest } from '../coordination/keys.js';
import { SchedulingError } from '../support/errors.js';
import {
  type CollapsePolicy,
  isLimit,
  isOrdered,
  KINDS,
  type LimitPolicy,
  type LinePolicy,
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
  /** Each policy that has lines, with their key. Those that cover fewer jobs come first. */
  readonly lines: ReadonlyMap<LinePolicy, string>;
}

/** What a queue's workers tell processes that do not know its policies. It is JSON. */
export type PublishedPolicy = { readonly lineKey: string; readonly isOrdered?: boolean } & Pick<
  LinePolicy,
  'label' | 'mode' | 'job' | 'via'
>;

/** The policies of one processor or method, checked against each other. */
export class PolicyTable {
  private readonly limitNames: ReadonlyMap<LimitPolicy, string>;
  private readonly byJob = new Map<string, Policies>();
  /** What holds for a job name that no policy names, and for every call of a method. */
  readonly general: Policies | undefined;
  readonly linePolicies: readonly PublishedPolicy[];
  /** The job names that have lines, unless all do. */
  readonly namesWithLines: Record<string, true> | undefined;
  /** It differs between two tables that would put a job in different lines. */
  readonly signature: string;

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
    const lined = all.filter(hasLine);
    this.linePolicies = lined.map((policy) => ({ ...policy, lineKey: this.lineKeyOf(policy) }));
    const names = lined.map(({ job }) => [job, true]);
    this.namesWithLines = this.general?.lines.size ? undefined : Object.fromEntries(names);
    const shape = lined.map((policy) => [this.lineKeyOf(policy), isOrdered(policy)]);
    this.signature = digest(JSON.stringify([shape, [...(routes ?? [])].sort()])).slice(0, 6);
  }

  /** Whether any job can have to wait in a line. */
  get hasLines(): boolean {
    return this.linePolicies.length > 0;
  }

  of(jobName: string): Policies | undefined {
    return this.byJob.get(jobName) ?? this.general;
  }

  /** For a worker. A job that its router cannot run uses no limit, but keeps its place in order. */
  toRun(jobName: string): Policies | undefined {
    const policies = this.of(jobName);
    if (!this.routes || this.routes.has(jobName)) return policies;
    const { overlap } = policies ?? {};
    if (!overlap?.isOrdered) return undefined;
    return { collapse: undefined, overlap, limits: new Map(), lines: this.linesOf([overlap]) };
  }

  /** Whether two processors of one queue ask for the same. */
  equals(other: PolicyTable): boolean {
    return fingerprint(this.all) === fingerprint(other.all);
  }

  private select(job: string | undefined): Policies | undefined {
    const applying = this.all.filter((policy) => policy.job === undefined || policy.job === job);
    if (applying.length === 0) return undefined;
    const collapse = narrowest(applying.filter((it): it is CollapsePolicy => !makesWait(it)));
    const overlap = narrowest(applying.filter((policy) => policy.mode === 'without-overlapping'));
    const limits = new Map([...this.limitNames].filter(([policy]) => applying.includes(policy)));
    const narrowFirst = [...limits.keys()].sort(
      (one, other) => Number(!one.id) - Number(!other.id),
    );
    const lines = this.linesOf([overlap, collapse, ...narrowFirst]);
    checkMix([...(overlap ? [overlap] : []), ...limits.keys()], collapse);
    return { collapse, overlap, limits, lines };
  }

  private linesOf(policies: readonly (Policy | undefined)[]): Map<LinePolicy, string> {
    return new Map(policies.filter(hasLine).map((policy) => [policy, this.lineKeyOf(policy)]));
  }

  private lineKeyOf(policy: LinePolicy): string {
    const name = isLimit(policy) ? this.limitNames.get(policy) : scopeOf(policy);
    return `${KINDS[policy.mode]}.${name}`;
  }
}

function hasLine(policy: Policy | undefined): policy is LinePolicy {
  return policy !== undefined && policy.mode in KINDS;
}

function scopeOf({ job, id }: Policy): string {
  return `${job ?? '*'}.${id ? 'each' : 'all'}`;
}

// The size is no part of a name, so that a deploy which changes it keeps the count so far.
function nameLimits(limits: readonly LimitPolicy[]): Map<LimitPolicy, string> {
  const counts = new Map<string, number>();
  const nameOf = (policy: LimitPolicy): string => {
    const span = policy.mode === 'rate-limited' ? `.${policy.perMs}` : '';
    const name = scopeOf(policy) + span;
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
