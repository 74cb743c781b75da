import type { Job, JobsOptions, Queue } from 'bullmq';
import type { Policies } from '../jobs/policy-table.js';
import { checkOf, RELAYED_PREFIX } from '../jobs/queues/relayed.js';
import { payloadOf } from '../jobs/snapshot.js';
import { withoutStamp } from '../jobs/stamp.js';
import { ignore } from '../support/contain.js';
import { MINUTE } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { checkValue } from '../support/options.js';
import { messageOf } from '../support/text.js';
import {
  allEnded,
  type Dispatch,
  type Entry,
  type Handover,
  isRefusal,
  newDispatch,
  type Target,
} from './target.js';

export interface NewJob {
  readonly name: string;
  readonly data: unknown;
  readonly opts?: JobsOptions | undefined;
}

interface JobDispatch extends Dispatch, NewJob {
  /** With the default options of the caller's queue, since the relay's may have others. */
  readonly opts: JobsOptions;
  readonly hasPolicies?: true | undefined;
}

/** A row as the job that goes to the queue. */
interface Outgoing {
  readonly entry: Entry<JobDispatch>;
  readonly job: NewJob & { readonly opts: JobsOptions };
  /** In one `addBulk` with its neighbours, in an `add` beside theirs, or with nothing else under way. */
  readonly travels: 'in-bulk' | 'side-by-side' | 'alone';
}

/** The members of BullMQ that its types keep to itself. */
interface QueueInternals {
  readonly Job: new (...args: ConstructorParameters<typeof Job>) => {
    asJSON(): unknown;
    validateOptions(json: unknown): void;
  };
  /** Only the backend for Postgres runs SQL. */
  readonly backend?: { query?(sql: string, values: unknown[]): Promise<unknown> };
}

const REPLAY_WINDOW_MS = 5 * MINUTE;
/** After this, a policy that this process does not know counts as removed by a deploy. */
const POLICY_WAIT_MS = MINUTE;

/** Checks the jobs for one queue, and later adds them to it as the app itself would. */
export class QueueTarget implements Target<JobDispatch> {
  private sweptAt = 0;

  constructor(
    readonly name: string,
    private readonly queue: Queue,
  ) {}

  /** Throws what `add` would refuse. */
  prepare({ name, data, opts }: NewJob): JobDispatch {
    checkValue(typeof name === 'string', 'The name of a job', 'text', name);
    const given = withoutStamp(opts);
    const merged = {
      ...this.queue.jobsOpts,
      ...given,
      jobId: given?.jobId,
      ...this.traceOf(given),
    };
    // The relay will have only the JSON form, so that is what is checked.
    const job = { name, data: payloadOf(name, data), opts: payloadOf(name, merged) as JobsOptions };
    return { ...newDispatch(), ...job, hasPolicies: this.check(job) && true };
  }

  ready(): Promise<unknown> {
    return this.queue.waitUntilReady();
  }

  async handOver(entries: readonly Entry<JobDispatch>[], handover: Handover): Promise<void> {
    let group: Outgoing[] = [];
    for (const entry of entries) {
      const next = this.outgoing(entry, handover);
      if (!next) continue;
      if (next.travels === 'alone' || next.travels !== group[0]?.travels) {
        await this.send(group, handover);
        group = [];
      }
      group.push(next);
    }
    await this.send(group, handover);
    this.sweepReplayGuards();
  }

  private check({ name, data, opts }: Outgoing['job']): Policies | undefined {
    const policies = checkOf(this.queue)?.({ name, data, opts });
    try {
      if (Reflect.get(opts, 'repeat')) throw new Error('The outbox takes no "repeat"');
      if (/^0(:|$)/.test(opts.jobId ?? '')) {
        throw new Error(`JobId cannot be '0' or start with '0:'`);
      }
      if (!Number.isFinite(Number(opts.delay ?? 0))) throw new Error('"delay" must be a number');
      const { Job } = this.queue as unknown as QueueInternals;
      const job = new Job(this.queue, name, data, opts, opts.jobId);
      job.validateOptions(job.asJSON());
    } catch (cause) {
      const message = `The job "${name}" is refused. ${messageOf(cause)}.`;
      throw new SchedulingError('INVALID_DISPATCH', message, { cause });
    }
    return policies;
  }

  /** It is checked again, since a deploy may have brought other policies. */
  private outgoing(entry: Entry<JobDispatch>, handover: Handover): Outgoing | undefined {
    const { name, data, hasPolicies } = entry.dispatch;
    let policies: Policies | undefined;
    try {
      policies = this.check(entry.dispatch);
    } catch (error) {
      return void handover.refused.push({ row: entry, error });
    }
    if (hasPolicies && !policies && Date.now() - entry.calledAt < POLICY_WAIT_MS) {
      throw new Error(`the job "${name}" is left to a process that knows its policies`);
    }
    const opts = this.optionsOf(entry, policies);
    return { entry, job: { name, data, opts }, travels: wayOf(opts, policies) };
  }

  private optionsOf({ dispatch, calledAt }: Entry<JobDispatch>, policies?: Policies): JobsOptions {
    const opts: JobsOptions = {};
    for (const option in this.queue.jobsOpts) Reflect.set(opts, option, undefined);
    Object.assign(opts, dispatch.opts);
    if (opts.delay && !opts.timestamp) {
      opts.delay = Math.max(Math.ceil(calledAt + Number(opts.delay) - Date.now()), 0);
    }
    if (policies?.collapse) return opts;
    // The id drops a replay while the job exists, and the deduplication once it has been removed.
    opts.jobId ||= dispatch.id;
    if (opts.parent || 'debounce' in dispatch.opts) return opts;
    opts.deduplication ??= { id: dispatch.id, ttl: REPLAY_WINDOW_MS };
    return opts;
  }

  /** A group counts as sent only as a whole, so that a replay keeps its order. */
  private async send(group: readonly Outgoing[], handover: Handover): Promise<void> {
    if (group.length === 0) return;
    handover.checkLock();
    try {
      if (group[0]!.travels === 'in-bulk') await this.queue.addBulk(group.map(({ job }) => job));
      else await allEnded(group.map(({ job }) => this.addInTrace(job)));
      handover.sent.push(...group.map(({ entry }) => entry));
    } catch (error) {
      if (!isRefusal(error) && !isRefusedByServer(error)) throw error;
      if (group.length === 1) handover.refused.push({ row: group[0]!.entry, error });
      else for (const one of group) await this.send([one], handover);
    }
  }

  /** BullMQ's own telemetry carries a trace to the worker, in the job's options. */
  private traceOf(opts: JobsOptions | undefined): Pick<JobsOptions, 'telemetry'> {
    const contexts = this.queue.opts.telemetry?.contextManager;
    if (!contexts || opts?.telemetry?.omitContext) return {};
    return { telemetry: { metadata: contexts.getMetadata(contexts.active()) } };
  }

  /** `addBulk` keeps the trace that a job names, but `add` puts the current one in its place. */
  private addInTrace({ name, data, opts }: Outgoing['job']): Promise<unknown> {
    const contexts = this.queue.opts.telemetry?.contextManager;
    const add = (): Promise<unknown> => this.queue.add(name, data, opts);
    if (!contexts || !opts.telemetry?.metadata) return add();
    return contexts.with(contexts.fromMetadata(contexts.active(), opts.telemetry.metadata), add);
  }

  /** On Postgres BullMQ drops an expired deduplication only when its id is used again. */
  private sweepReplayGuards(): void {
    const { backend } = this.queue as unknown as QueueInternals;
    if (!backend?.query || Date.now() - this.sweptAt < MINUTE) return;
    this.sweptAt = Date.now();
    const sql = 'DELETE FROM dedup WHERE queue = $1 AND expire_at_ms < $2 AND dedup_id LIKE $3';
    backend.query(sql, [this.queue.name, this.sweptAt, `${RELAYED_PREFIX}%`]).catch(ignore);
  }
}

/** Only `add` reports a missing parent on every backend. A unique or debounced job can take several trips. */
function wayOf(opts: JobsOptions, policies: Policies | undefined): Outgoing['travels'] {
  if (opts.parent) return 'alone';
  if (!policies?.collapse) return 'in-bulk';
  return policies.overlap?.isOrdered ? 'alone' : 'side-by-side';
}

/** A missing parent, a value that Postgres cannot hold or index, or one on which BullMQ's script fails. */
function isRefusedByServer(error: unknown): boolean {
  const message = messageOf(error);
  if (/parent job|missing parent|parent cannot be replaced/.test(message)) return true;
  if (/^(22|54)\w{3}$/.test(String((error as { code?: unknown }).code))) return true;
  // Redis 6 words a full or read-only server as a failure of the script.
  return (
    /^ERR .*user_script/.test(message) &&
    !/OOM|READONLY|MISCONF|NOREPLICAS|user exec|ACL/.test(message)
  );
}
