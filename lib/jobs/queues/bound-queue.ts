import type { Job, JobsOptions, Queue } from 'bullmq';
import type { BullInternals } from '../bull-internals.js';
import type { JobServices, Services } from '../services.js';
import { claimOf } from '../needs.js';
import { identityKey, idOfJob } from '../identity.js';
import type { CollapsePolicy } from '../policy.js';
import type { Policies, PolicyTable } from '../policy-table.js';
import { payloadOf } from '../snapshot.js';
import { STAMP_VERSION, withoutStamp } from '../stamp.js';
import { addInBatches, type BulkJob } from './batches.js';
import { type Dispatch, QueueClaims, type RawAdd } from './claims.js';
import { CollapseLine } from './collapse-line.js';
import type { CollapseContext } from './collapser.js';
import type { NameWatch } from './name-watch.js';
import { PendingDispatch } from './pending-dispatch.js';
import { checkJobOptions, checkOwnWorkers, refuseCollapsing } from './refusals.js';
import { offerCheck } from './relayed.js';
import { StoreClaims } from './store-claims.js';
import { endWaitsOnRemoval } from './superseded-waits.js';

/** Takes over a queue's ways to add a job, so that its producers obey the policies unawares. */
export class BoundQueue {
  private readonly rawAdd: RawAdd;
  private readonly rawAddBulk: Queue['addBulk'];
  private readonly contexts = new Map<CollapsePolicy, CollapseContext>();
  private readonly lines = new Map<CollapsePolicy, CollapseLine>();
  private sequence = 0;

  constructor(
    readonly queue: Queue,
    private readonly table: PolicyTable,
    private readonly names: NameWatch,
    private readonly services: Services,
    bull: BullInternals,
  ) {
    bull.check(queue);
    checkOwnWorkers(queue, table);
    endWaitsOnRemoval(queue, table, bull);
    const rawUpsert = queue.upsertJobScheduler.bind(queue);
    this.rawAdd = queue.add.bind(queue);
    this.rawAddBulk = queue.addBulk.bind(queue);

    offerCheck(queue, (job) => this.entryOf(job) && table.of(job.name));
    queue.add = (name, data, options) => this.add(name, data, withoutStamp(options));
    queue.addBulk = (jobs) => this.addBulk(jobs);
    queue.upsertJobScheduler = async (schedulerId, repeat, template) => {
      const name = template?.name ?? schedulerId;
      refuseCollapsing(name, table.of(name), 'a job scheduler');
      return rawUpsert(schedulerId, repeat, template);
    };
  }

  contextOf(policy: CollapsePolicy, { runtime, collapses }: JobServices): CollapseContext {
    const existing = this.contexts.get(policy);
    if (existing) return existing;
    const { queue } = this;
    const claims =
      policy.via === undefined
        ? new QueueClaims(queue)
        : new StoreClaims(queue, runtime, runtime.backend(policy.via));
    const report = collapses.for({ queue: queue.name, qualifiedName: queue.qualifiedName }, policy);
    const storeNow = (): number => runtime.backend(policy.via).session.now();
    const context = { queue, claims, report, storeNow, jobIds: runtime.owners };
    this.contexts.set(policy, context);
    return context;
  }

  private add(name: string, data: unknown, options?: JobsOptions): Promise<Job> {
    this.names.note(name);
    const policies = this.table.of(name);
    if (!policies) return this.rawAdd(name, data, options);
    try {
      const stamped = this.stamp(name, data, options, policies);
      if (!policies.collapse) return this.rawAdd(name, data, stamped);
      return this.send(new PendingDispatch(policies.collapse, name, data, stamped, this.rawAdd));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Every job is checked before any is sent. */
  private async addBulk(jobs: BulkJob[]): Promise<Job[]> {
    const entries = jobs.map((job) => this.entryOf(job));
    const plain = entries.filter((entry): entry is BulkJob => !(entry instanceof PendingDispatch));
    if (plain.length === entries.length) return this.addPlain(plain);

    const added = plain.length > 0 ? this.addPlain(plain) : Promise.resolve([]);
    let next = 0;
    return Promise.all(
      entries.map((entry) =>
        entry instanceof PendingDispatch ? this.send(entry) : added.then((all) => all[next++]!),
      ),
    );
  }

  private addPlain(jobs: BulkJob[]): Promise<Job[]> {
    return addInBatches(jobs, this.queue, this.table, this.rawAddBulk);
  }

  private entryOf(job: BulkJob): BulkJob | PendingDispatch {
    const { name, data } = job;
    const given = withoutStamp(job.opts);
    this.names.note(name);
    const policies = this.table.of(name);
    if (!policies) return { ...job, opts: given };
    const opts = this.stamp(name, data, given, policies);
    if (!policies.collapse) return { ...job, opts };
    return new PendingDispatch(policies.collapse, name, data, opts, this.rawAdd);
  }

  private stamp(
    name: string,
    data: unknown,
    given: JobsOptions | undefined,
    policies: Policies,
  ): Dispatch['options'] {
    const options: Dispatch['options'] = { ...given, scheduling: { v: STAMP_VERSION } };
    checkJobOptions(name, policies, options);
    checkJobOptions(name, policies, this.queue.jobsOpts);
    // A unique or debounced job is checked as it is copied.
    if (!policies.collapse) payloadOf(name, data);
    if (policies.overlap) {
      options.scheduling.overlap = identityKey(name, idOfJob(policies.overlap, data));
    }
    if (policies.overlap?.isOrdered) options.scheduling.sequence = ++this.sequence;
    for (const policy of policies.limits.keys()) claimOf(policy, [data]);
    const delay = options.delay ?? this.queue.jobsOpts.delay;
    // A delayed job would be hidden from the workers, and later jobs would pass it.
    if (delay && policies.overlap?.isOrdered && policies.collapse?.mode !== 'debounce') {
      options.scheduling.delay = delay;
      options.delay = 0;
    }
    return options;
  }

  private send(dispatch: PendingDispatch): Promise<Job> {
    const { policy } = dispatch;
    const line = this.lines.get(policy);
    if (line) return line.dispatch(dispatch);
    return this.services.use((services) => {
      const context = this.contextOf(policy, services);
      if (!this.lines.has(policy)) {
        this.lines.set(policy, new CollapseLine(policy, context, services.runtime));
      }
      return this.send(dispatch);
    });
  }
}
