import type { Job } from 'bullmq';
import { Admission } from '../../coordination/limits/admission.js';
import type { Limit, Outcome } from '../../coordination/limits/limit.js';
import type { Runtime } from '../../coordination/runtime.js';
import { realClock, type Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { isOutage } from '../../support/errors.js';
import { HandlerLocks } from '../handler-locks.js';
import { scopeOf } from '../lines/bull-layout.js';
import { labelOf } from '../lines/labels.js';
import type { Closure } from '../lines/line-store.js';
import type { Taken } from '../lines/worker-lines.js';
import { holding } from '../methods/reentry.js';
import { type Need, needOfJob, settle } from '../needs.js';
import { isAsked, isOrdered } from '../policy.js';
import type { Policies } from '../policy-table.js';
import { askLimit, hasLimitFunction, readSize } from '../sizes.js';
import { JobLock } from './job-lock.js';
import type { LockKeepers } from './lock-keepers.js';
import { ASK_AGAIN_MS, Place } from './place.js';
import { PutBack } from './put-back.js';

const RETRY_AFTER_TROUBLE_MS = 2 * SECOND;
/** Nothing announces that others have freed a shared limit. The longer it refuses, the rarer we ask. */
const POLL_MS = { least: 20, most: SECOND, shareOfWait: 0.1 };

const refusingSince = new WeakMap<Limit, number>();

/** What one attempt at one job holds: its places, and what the stores have granted beside them. */
export class Turn {
  readonly locks = new HandlerLocks();
  private taken!: Taken;
  private places: Place[] = [];
  private admission: Admission<Need> | undefined;
  private lock: JobLock | undefined;
  private refresh: Timer | undefined;
  private expiresAt = Infinity;
  private settled: Promise<void> | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly keepers: LockKeepers,
    private readonly job: Job,
    private readonly processor: object | undefined,
  ) {
    runtime.workload.begin(this);
  }

  /** Whether the job has had all the time that the `expiresAt` option gives it. */
  get isExpired(): boolean {
    return realClock.monotonic() >= this.expiresAt;
  }

  /** Asks for all that the job needs beside its places, or has it wait and throws `PutBack`. */
  async take(taken: Taken, policies: Policies): Promise<void> {
    this.taken = taken;
    this.places = Place.allOf(this.job, taken, policies);
    if (this.places.length < policies.lines.size) this.relabel();
    const locking: Place[] = [];
    for (const place of this.places) {
      const { policy } = place;
      const fixed = 'size' in policy ? policy.size : 1;
      const size = typeof fixed === 'number' ? fixed : readSize(policy, await this.askLimit(place));
      if (this.fit(place, size, policies)) locking.push(place);
    }
    const needs = this.places.flatMap(({ need }) => need ?? []);
    if (needs.length > 0) await this.admit((this.admission = new Admission(needs)).complete(enter));
    this.hold(locking);
  }

  /** Whether it has waited so long to start that it must `renew` its place under a rate. */
  get isStale(): boolean {
    return this.admission?.isStale ?? false;
  }

  renew(): Promise<void> {
    return this.admit(this.admission!.renew());
  }

  run(handler: () => unknown, cancellation: AbortSignal | undefined): unknown {
    const { admission } = this;
    if (!admission) return this.locks.run(handler, cancellation);
    const start = (): unknown => {
      admission.start();
      return handler();
    };
    const shared = admission.demands.filter(({ policy }) => policy.key !== undefined);
    return holding(shared, () => this.locks.run(start, cancellation));
  }

  abort(reason: Error): void {
    this.locks.abort(reason);
  }

  /** Frees what the stores granted. It never rejects, and only the first call counts. */
  end(outcome: Outcome): Promise<void> | undefined {
    this.lock?.finish();
    this.refresh?.cancel();
    if (this.admission) return (this.settled ??= this.settle(this.admission, outcome));
    this.runtime.workload.end(this);
  }

  private async settle(admission: Admission<Need>, outcome: Outcome): Promise<void> {
    await (this.locks.hasStarted ? settle(admission, outcome) : admission.cancel());
    for (const place of this.places) {
      const { need } = place;
      const mayHaveChanged = need?.limit.kind === 'breaker' || outcome.status === 'failed';
      if (need && mayHaveChanged && this.locks.hasStarted) this.follow(place, need);
    }
    this.runtime.workload.end(this);
  }

  /** Its data gave no id when it was labelled. That throws again, unless a deploy has mended it. */
  private relabel(): never {
    const { job } = this;
    const label = labelOf(this.taken.table, job);
    this.taken.store.send('label', { id: job.id!, timestamp: String(job.timestamp), label });
    throw this.putBack();
  }

  private async askLimit(place: Place): Promise<unknown> {
    try {
      return await askLimit(place.policy, [this.job.data, this.processor], this.runtime.clock);
    } catch (error) {
      this.runtime.report(error, { name: this.job.name, source: 'job' });
      // The trouble may lie in this job's data, so the next one gets to ask.
      throw this.closeForTrouble(place, 'limit', true);
    }
  }

  /** Holds a place to the limit as it is now. Returns whether the place is a lock. */
  private fit(place: Place, size: number, policies: Policies): boolean {
    const { job, taken } = this;
    const { policy } = place;
    const isOver = place.isLock && place.held > size;
    if (size < Infinity && !isOver && isAsked(policy)) {
      const work = { policy, args: [job.data], size, queue: job.queueName };
      place.need = needOfJob(
        this.runtime,
        { scope: scopeOf(taken.worker), name: job.name },
        policies,
        work,
      );
    } else place.resize(size);
    if (isOver) throw this.putBack();
    if (size === Infinity) place.leave();
    return place.isLock && size < Infinity;
  }

  private async admit(asking: Promise<Need | undefined>): Promise<void> {
    const refused = await asking.catch((error: unknown) => {
      throw isOutage(error)
        ? this.closeForTrouble(
            this.places.find(({ need }) => need)!,
            'store',
          )
        : error;
    });
    for (const place of this.places) {
      const { need } = place;
      if (!need || (refused && need !== refused)) continue;
      const isClosed = this.follow(place, need, need === refused);
      if (refused && !isClosed) this.poll(place, need.limit);
      if (!refused) refusingSince.delete(need.limit);
      // Only a breaker's trial keeps its place, so that the others wait for its result.
      const isTrial = need.limit.kind === 'breaker' && need.limit.room(need) === 1;
      if (!refused && !place.isLock && !isTrial) place.leave();
    }
    if (refused) throw this.putBack();
  }

  private follow(place: Place, need: Need, isRefused = false): boolean {
    // A start is handed back when another rate refuses, and a key can be reset from elsewhere.
    const rates = this.admission!.demands.filter(({ limit }) => limit.kind === 'rate').length;
    return place.follow(
      need,
      rates < 2 && need.policy.key === undefined && !hasLimitFunction(need.policy),
      isRefused,
    );
  }

  private poll(place: Place, limit: Limit): void {
    const now = limit.session.now();
    if (!refusingSince.has(limit)) refusingSince.set(limit, now);
    const pauseMs = (now - refusingSince.get(limit)!) * POLL_MS.shareOfWait;
    place.close(limit.kind, now + Math.min(Math.max(pauseMs, POLL_MS.least), POLL_MS.most));
  }

  /** The handler sees the first lock. That is the store's if the first policy has its lock there. */
  private hold(places: readonly Place[]): void {
    const [first] = places;
    if (!first) return;
    let capMs = Infinity;
    for (const { policy } of places) {
      capMs = Math.min(capMs, 'expiresAtMs' in policy ? policy.expiresAtMs : capMs);
    }
    this.expiresAt = this.taken.askedAt + capMs;
    const terms = this.keepers.termsOf(this.taken, `${this.job.queueName}/${first.name}`, capMs);
    // An ordered job ends before the next begins, however long it takes.
    const leave = (): void => places.forEach((place) => isOrdered(place.policy) || place.leave());
    this.lock = new JobLock(this.job, this.taken, terms, leave);
    const granted = this.admission?.locks ?? [];
    this.locks.addFirst(first.need ? [...granted, this.lock] : [this.lock, ...granted]);
    const changing = places.filter(({ policy }) => hasLimitFunction(policy));
    if (changing.length > 0) this.keepAsking(changing);
  }

  /** While long jobs fill a line, no other starts that would learn of a higher limit. */
  private keepAsking(places: readonly Place[]): void {
    const { clock } = this.runtime;
    this.refresh = clock.setTimer(() => {
      this.keepAsking(places);
      for (const place of places) {
        const asking = askLimit(place.policy, [this.job.data, this.processor], clock);
        asking.then((answer) => place.resize(readSize(place.policy, answer))).catch(ignore);
      }
    }, ASK_AGAIN_MS);
  }

  private closeForTrouble(place: Place, closure: Closure, isLast = false): PutBack {
    place.close(closure, this.runtime.backend().session.now() + RETRY_AFTER_TROUBLE_MS);
    return this.putBack(isLast);
  }

  private putBack(isLast = false): PutBack {
    this.taken.store.send('putBack', { id: this.job.id!, token: this.job.token!, isLast });
    return new PutBack();
  }
}

/** Callers go before jobs, and only a `key` can have any. */
function enter(need: Need): ReturnType<Limit['take']> {
  return need.policy.key === undefined ? need.limit.take(need) : need.limit.tryToEnter(need);
}
