import type { Job, JobsOptions, Queue } from 'bullmq';
import { DAY } from '../../support/duration.js';
import type { BullInternals } from '../bull-internals.js';
import type { JobServices, Services } from '../services.js';
import { scopeOf } from '../lines/bull-layout.js';
import { labelOf, labelOrNone } from '../lines/labels.js';
import { openLines } from '../lines/open-lines.js';
import { Removals } from '../lines/removals.js';
import { checkLimit } from '../sizes.js';
import type { CollapsePolicy } from '../policy.js';
import type { Policies, PolicyTable } from '../policy-table.js';
import { payloadOf } from '../snapshot.js';
import { STAMP_VERSION, withoutStamp } from '../stamp.js';
import { type Dispatch, QueueClaims, type RawAdd } from './claims.js';
import { CollapseLine } from './collapse-line.js';
import type { CollapseContext } from './collapser.js';
import type { NameWatch } from './name-watch.js';
import { PendingDispatch } from './pending-dispatch.js';
import { checkJobOptions, checkOwnWorkers, refuseCollapsing } from './refusals.js';
import { offerCheck } from './relayed.js';
import { StoreClaims } from './store-claims.js';
import { debouncedJobs } from './superseded-waits.js';

type BulkJob = Parameters<Queue['addBulk']>[0][number];

/** As good as endless. A far longer one would overflow the integers of the lines' scripts. */
const LONGEST_DELAY_MS = 365_000 * DAY;

/** Takes over a queue's ways to add a job, so that its producers obey the policies unawares. */
export class BoundQueue {
  private readonly rawAdd: RawAdd;
  private readonly rawAddBulk: Queue['addBulk'];
  private readonly contexts = new Map<CollapsePolicy, CollapseContext>();
  private readonly lines = new Map<CollapsePolicy, CollapseLine>();
  private readonly removals: Removals | undefined;

  constructor(
    readonly queue: Queue,
    private readonly table: PolicyTable,
    private readonly names: NameWatch,
    private readonly services: Services,
    bull: BullInternals,
  ) {
    bull.check(queue);
    checkOwnWorkers(queue, table);
    if (table.hasLines) this.tellLinesOfRemovals();
    if (table.all.some(({ mode }) => mode === 'debounce')) {
      const removals = (this.removals = new Removals(queue));
      bull.extendJobs(queue, (Base) => debouncedJobs(Base, queue, table, removals));
    }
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
    const report = collapses.for({ queue: queue.name, qualifiedName: scopeOf(queue) }, policy);
    const storeNow = (): number => runtime.backend(policy.via).session.now();
    const remove = (jobId: string): Promise<boolean> => this.removeSuperseded(jobId);
    const replacedBy = (job: Job): string | undefined => this.removals!.replacedBy(job);
    const context = { queue, claims, report, storeNow, remove, replacedBy, jobIds: runtime.owners };
    this.contexts.set(policy, context);
    return context;
  }

  private tellLinesOfRemovals(): void {
    const { queue } = this;
    const store = openLines(queue);
    const [remove, obliterate] = [queue.remove.bind(queue), queue.obliterate.bind(queue)];
    // A job's own `remove` names the job here, and the queue's only its id.
    queue.on('removed', (job: unknown) => typeof job === 'object' && this.review(job as Job));
    queue.remove = async (jobId, options) => {
      const job = await queue.getJob(jobId);
      return remove(jobId, options).finally(() => this.review(job));
    };
    queue.obliterate = (options) => obliterate(options).then(() => store.clear());
  }

  private async removeSuperseded(jobId: string): Promise<boolean> {
    const [job, isRemoved] = await Promise.all([
      this.queue.getJob(jobId),
      this.removals!.remove(jobId),
    ]);
    if (isRemoved) this.review(job);
    return isRemoved;
  }

  private review(job: Job | undefined): void {
    if (!job) return;
    const entry = { id: job.id!, timestamp: String(job.timestamp), isRemoved: true };
    openLines(this.queue).send('review', { ...entry, label: labelOrNone(this.table, job) });
  }

  private add(name: string, data: unknown, options?: JobsOptions): Promise<Job> {
    this.names.note(name);
    const policies = this.table.of(name);
    if (!policies) return this.rawAdd(name, data, options);
    try {
      const entry = this.prepare(name, data, options, policies);
      return entry instanceof PendingDispatch ? this.send(entry) : this.rawAdd(name, data, entry);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Every job is checked before any is sent. */
  private async addBulk(jobs: BulkJob[]): Promise<Job[]> {
    const entries = jobs.map((job) => this.entryOf(job));
    const plain = entries.filter((entry): entry is BulkJob => !(entry instanceof PendingDispatch));
    if (plain.length === entries.length) return this.rawAddBulk(plain);

    const added = plain.length > 0 ? this.rawAddBulk(plain) : Promise.resolve([]);
    let next = 0;
    return Promise.all(
      entries.map((entry) =>
        entry instanceof PendingDispatch ? this.send(entry) : added.then((all) => all[next++]!),
      ),
    );
  }

  private entryOf(job: BulkJob): BulkJob | PendingDispatch {
    const { name, data } = job;
    const given = withoutStamp(job.opts);
    this.names.note(name);
    const policies = this.table.of(name);
    if (!policies) return { ...job, opts: given };
    const opts = this.prepare(name, data, given, policies);
    return opts instanceof PendingDispatch ? opts : { ...job, opts };
  }

  /** Checks and stamps a dispatch. One that nothing collapses needs only its options. */
  private prepare(
    name: string,
    data: unknown,
    given: JobsOptions | undefined,
    policies: Policies,
  ): JobsOptions | PendingDispatch {
    const { collapse, overlap, limits, lines } = policies;
    const opts: Dispatch['options'] = { ...given, scheduling: { v: STAMP_VERSION } };
    checkJobOptions(name, policies, opts);
    checkJobOptions(name, policies, this.queue.jobsOpts);
    for (const policy of limits.keys()) checkLimit(policy, data);
    const delay = opts.delay ?? this.queue.jobsOpts.delay;
    // A delayed job would be hidden from the workers, and later jobs would pass it.
    if (delay && delay > 0 && overlap?.isOrdered && collapse?.mode !== 'debounce') {
      opts.scheduling.delay = Math.min(delay, LONGEST_DELAY_MS);
      opts.delay = 0;
    }
    // A unique or debounced job is checked as it is copied.
    if (!collapse) payloadOf(name, data);
    const pending = collapse && new PendingDispatch(collapse, name, data, opts, this.rawAdd);
    if (lines.size > 0) opts.scheduling.lines = labelOf(this.table, { name, data, opts });
    return pending ?? opts;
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
