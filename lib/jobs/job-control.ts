import type { Worker } from 'bullmq';
import type { Runtime } from '../coordination/runtime.js';
import { naming, SchedulingError } from '../support/errors.js';
import type { BullInternals } from './bull-internals.js';
import type { JobPolicyRow, ListedPolicy, Scope } from './collapse-reporter.js';
import { scopeOf } from './lines/bull-layout.js';
import { WorkerLines } from './lines/worker-lines.js';
import { MethodGuard } from './methods/method-guard.js';
import { isLimit, makesWait, type Policy } from './policy.js';
import { checkSharedKeys } from './policy-mixes.js';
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
  private readonly served = new WeakSet<Worker>();

  constructor(private readonly bull: BullInternals) {
    this.queues = new QueueCatalog(this.services, bull);
  }

  /** Until this is called, guarded work waits. */
  start(runtime: Runtime): void {
    this.services.provide(runtime);
  }

  /** Refuses a `via` that names no store, and a `key` whose users disagree. */
  check(runtime: Runtime): void {
    const policies = this.policies().map(([, policy]) => policy);
    for (const { label, via } of policies) naming(label, () => runtime.backend(via));
    checkSharedKeys(policies.filter(makesWait));
  }

  /** Has a worker that has not yet fetched a job go through the lines of its queue, if that has any. */
  serve(worker: Worker): void {
    const table = this.queues.tableOf(worker.name);
    if (!table?.hasLines || this.served.has(worker)) return;
    this.served.add(worker);
    const surroundings = this.services.use(async ({ runtime }) => {
      const queues = await this.queues.whenMade(worker.name);
      return { runtime, queue: queues.find((queue) => scopeOf(queue) === scopeOf(worker)) };
    });
    try {
      new WorkerLines(worker, table, surroundings);
    } catch (error) {
      void worker.close(true);
      throw error;
    }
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

  /** Each unique, debounce and overlap policy. */
  listed(): ListedPolicy[] {
    return this.policies().filter((entry): entry is ListedPolicy => !isLimit(entry[1]));
  }

  /** Those, and the ones that only other replicas have, with how much each has collapsed. */
  list(ofOthers: readonly ListedPolicy[] = []): Promise<JobPolicyRow[]> {
    const keyOf = ([{ queue, method }, { mode, job }]: ListedPolicy): string =>
      JSON.stringify([queue, method, mode, job]);
    const byKey = new Map([...ofOthers, ...this.listed()].map((entry) => [keyOf(entry), entry]));
    return this.services.use(({ collapses }) => collapses.rows([...byKey.values()]));
  }

  private createRunner(services: JobServices): JobRunner {
    return new JobRunner(services, this.bull, (job, policy) =>
      this.queues.queueOf(job)?.contextOf(policy, services),
    );
  }

  private policies(): [Scope, Policy][] {
    const ofQueues = this.queues.declared().flatMap(({ name, table, queues }) => {
      const scope = { queue: name, qualifiedName: queues[0] ? scopeOf(queues[0]) : `bull:${name}` };
      return table.all.map((policy): [Scope, Policy] => [scope, policy]);
    });
    return [...ofQueues, ...this.methods];
  }
}
