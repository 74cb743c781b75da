import type { Runtime } from '../coordination/runtime.js';
import { naming, SchedulingError } from '../support/errors.js';
import type { BullInternals } from './bull-internals.js';
import type { JobPolicyRow, Scope } from './collapse-reporter.js';
import { MethodGuard } from './methods/method-guard.js';
import type { Policy } from './policy.js';
import type { Policies, PolicyTable } from './policy-table.js';
import { QueueCatalog } from './queues/queue-catalog.js';
import { type JobServices, Services } from './services.js';
import { type Attempt, JobRunner } from './workers/job-runner.js';

/** Runs a call of one service method under its policies. */
export type GuardedCall = (args: readonly unknown[], body: () => unknown) => Promise<unknown>;

/** Every job policy of one app. */
export class JobControl {
  private readonly services = new Services();
  readonly queues: QueueCatalog;
  private readonly methods: [Scope, Policy][] = [];
  private readonly methodNames = new Set<string>();
  private runner: JobRunner | undefined;

  constructor(bull: BullInternals) {
    this.queues = new QueueCatalog(this.services, bull);
  }

  /** Until this is called, guarded work waits. */
  start(runtime: Runtime): void {
    this.services.provide(runtime);
  }

  /** Refuses a `via` that names no store. */
  checkStores(runtime: Runtime): void {
    for (const [, { label, via }] of this.policies()) naming(label, () => runtime.backend(via));
  }

  addMethod(method: string, table: PolicyTable): GuardedCall {
    if (this.methodNames.has(method)) {
      throw new SchedulingError(
        'INVALID_DECORATOR',
        `Two classes have a guarded method named ${method}, so their calls would be taken for ` +
          `each other's. Rename one of the classes.`,
      );
    }
    this.methodNames.add(method);
    let guard: MethodGuard | undefined;
    for (const policy of table.all) this.methods.push([{ method }, policy]);
    return (args, body) =>
      this.services.use((services) =>
        (guard ??= new MethodGuard(method, table.general!, services)).call(args, body),
      );
  }

  runJob(attempt: Attempt, policies: Policies | undefined): Promise<unknown> {
    if (this.runner) return this.runner.run(attempt, policies);
    return this.services.use((services) =>
      (this.runner ??= this.createRunner(services)).run(attempt, policies),
    );
  }

  /** Each policy, with how much the cluster has collapsed under it. */
  list(): Promise<JobPolicyRow[]> {
    return this.services.use(({ collapses }) => collapses.rows(this.policies()));
  }

  private createRunner(services: JobServices): JobRunner {
    return new JobRunner(services, (job, policy) =>
      this.queues.queueOf(job)?.contextOf(policy, services),
    );
  }

  private policies(): [Scope, Policy][] {
    const ofQueues = this.queues.declared().flatMap(({ name, table, queues }) => {
      const scope = { queue: name, qualifiedName: queues[0]?.qualifiedName ?? `bull:${name}` };
      return table.all.map((policy): [Scope, Policy] => [scope, policy]);
    });
    return [...ofQueues, ...this.methods];
  }
}
