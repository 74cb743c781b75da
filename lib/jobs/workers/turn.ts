import type { Job } from 'bullmq';
import { Admission } from '../../coordination/limits/admission.js';
import type { Outcome } from '../../coordination/limits/limit.js';
import { Slots } from '../../coordination/limits/slots.js';
import type { Runtime } from '../../coordination/runtime.js';
import { SECOND } from '../../support/duration.js';
import { HandlerLocks } from '../handler-locks.js';
import type { Entrant } from '../lines/entrant.js';
import type { QueueLines } from '../lines/queue-lines.js';
import { holding } from '../methods/reentry.js';
import { hasKey, type JobNeeds, type Need } from '../needs.js';
import { PutBack } from './put-back.js';

const AWAIT_FIRST_COPY_MS = 2 * SECOND;

/** What one attempt at one job holds. */
export class Turn {
  readonly locks = new HandlerLocks();
  private granted: { entrant: Entrant; admission: Admission<Need> } | undefined;
  private expiresAt = Infinity;
  private settled: Promise<void> | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly job: Job,
    private readonly token: string | undefined,
  ) {
    runtime.workload.begin(this);
  }

  /** Whether the job has had all the time that the `expiresAt` option gives it. */
  get isExpired(): boolean {
    return this.runtime.clock.monotonic() >= this.expiresAt;
  }

  /** Takes all that the job needs, or has it wait and throws `PutBack`. */
  async take(lines: QueueLines, needs: JobNeeds): Promise<Admission<Need>> {
    const { job, token } = this;
    if (job.stalledCounter > 0) await this.awaitFirstCopy(needs);
    const capMs = Math.min(...needs.all.map(({ terms }) => terms.capMs));
    if (capMs !== Infinity) this.expiresAt = this.runtime.clock.monotonic() + capMs;
    const admission = new Admission(needs.all);
    const entrant = lines.entrantFor({ job, token, needs, admission });
    if (!(await entrant.enter())) throw new PutBack();
    this.granted = { entrant, admission };
    for (const lock of admission.locks) this.locks.add(lock);
    return admission;
  }

  /** Whether it has waited so long to start that it must `renew` its place under a rate. */
  get isStale(): boolean {
    return this.granted?.admission.isStale ?? false;
  }

  /** Throws `PutBack` if the place has gone to another. */
  async renew(): Promise<void> {
    if (!(await this.granted!.admission.renew())) return;
    await this.job.moveToWait(this.token);
    throw new PutBack();
  }

  run(handler: () => unknown, cancellation: AbortSignal | undefined): unknown {
    const { admission } = this.granted ?? {};
    const start = (): unknown => {
      admission?.start();
      return handler();
    };
    return holding(admission?.demands.filter(hasKey) ?? [], () =>
      this.locks.run(start, cancellation),
    );
  }

  abort(reason: Error): void {
    this.locks.abort(reason);
  }

  /** Frees what the job held. It never rejects, and only the first call counts. */
  end(outcome: Outcome): Promise<void> {
    return (this.settled ??= this.settle(outcome));
  }

  private async settle(outcome: Outcome): Promise<void> {
    await this.granted?.entrant.end(this.locks.hasStarted ? outcome : undefined);
    this.runtime.workload.end(this);
  }

  // BullMQ hands out again the job of a worker that is only blocked, and a second slot may be free.
  private async awaitFirstCopy({ all }: JobNeeds): Promise<void> {
    const need = all.find(({ limit, size }) => limit instanceof Slots && size > 1);
    if (!need || !(await (need.limit as Slots).isHeldForSameWork(need))) return;
    await this.job.moveToDelayed(Date.now() + AWAIT_FIRST_COPY_MS, this.token);
    throw new PutBack();
  }
}
