import type { Job, Queue } from 'bullmq';
import type { Admission } from '../../coordination/limits/admission.js';
import { Remembered } from '../../coordination/remembered.js';
import type { Runtime } from '../../coordination/runtime.js';
import { realClock, sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import { type JobNeeds, type Need, needsOfJob } from '../needs.js';
import type { PolicyTable } from '../policy-table.js';
import { PutBack } from '../workers/put-back.js';
import { Intake } from './intake.js';
import { JobLine } from './job-line.js';
import { LineWatch, remainingDelay, type WatchContext } from './line-watch.js';
import { park } from './parked.js';
import { cancelBookings, findRoom, hasRivals } from './room.js';
import { entryOf, memberOf, type Ticket, ticketOf } from './tickets.js';

/** A job that a worker has taken, and that has yet to be let in. */
export interface Entrant {
  readonly job: Job;
  readonly token: string | undefined;
  readonly needs: JobNeeds;
  readonly admission: Admission<Need>;
}

const RETRY_JOINING_MS = SECOND;

/** The lines of one queue: it lets a job start, or has it wait in line as a delayed job. */
export class QueueLines implements WatchContext {
  readonly watching = new Set<LineWatch>();
  /** Only a queue with ordered jobs has one. */
  readonly intake: Intake | undefined;
  private readonly watches = new Remembered<LineWatch>();
  /** The ordered jobs that have run here, until BullMQ has recorded how they ended. */
  private readonly ending = new WeakMap<Job, JobNeeds>();

  constructor(
    readonly runtime: Runtime,
    readonly queue: Queue,
    private readonly table: PolicyTable,
  ) {
    this.intake = table.hasOrder ? new Intake(this) : undefined;
  }

  needsOf(job: Job): JobNeeds | undefined {
    try {
      const policies = this.table.toRun(job.name);
      return policies && needsOfJob(this.runtime, job, policies);
    } catch {
      // The worker that takes the job fails it with the reason.
      return undefined;
    }
  }

  lineOf(needs: JobNeeds): JobLine {
    return this.watchOf(needs).line;
  }

  watchOf({ line: key, via, isOrdered }: JobNeeds): LineWatch {
    const known = this.watches.get(key);
    if (known) return known;
    const line = new JobLine(
      this.runtime.backend(via).session,
      key,
      isOrdered,
      this.runtime.owners,
    );
    return this.watches.add(key, new LineWatch(line, this));
  }

  /** Resolves to whether the job has all that it needs. If not, it has been put back. */
  admit(entrant: Entrant): Promise<boolean> {
    return entrant.needs.isOrdered ? this.admitInOrder(entrant) : this.admitAny(entrant);
  }

  /** Call it once a job has freed what it held. */
  noteRelease(needs: JobNeeds): void {
    const freesRoom = needs.all.some(({ limit }) => limit.kind !== 'rate');
    if (freesRoom && !needs.isOrdered) this.watchOf(needs).wake();
  }

  /** Call it when BullMQ has recorded an attempt. Until then the job could still run again. */
  noteAttempt(job: Job): void {
    const needs = this.ending.get(job);
    if (needs && job.finishedOn) this.leave(needs, ticketOf(job));
  }

  stop(): void {
    for (const watch of this.watching) watch.stop();
  }

  private async admitInOrder(entrant: Entrant): Promise<boolean> {
    const { job, token, needs } = entrant;
    const line = this.lineOf(needs);
    const ticket = ticketOf(job);
    await this.takePlace(entrant, line);
    if (line.front(1)[0] !== ticket) return this.park(entrant);
    const delayMs = remainingDelay(job);
    if (delayMs > 0) {
      await job.moveToDelayed(Date.now() + delayMs, token);
      this.watchOf(needs).wake();
      return false;
    }
    const mayTry = mayBeCalled(job) || (await this.isUnrivalled(needs, ticket));
    if (!mayTry || !(await this.take(entrant))) return this.park(entrant);
    this.ending.set(job, needs);
    return true;
  }

  // An ordered job that went back to the queue before it had a place would lose its turn.
  private async takePlace({ job, token }: Entrant, line: JobLine): Promise<void> {
    const { workload } = this.runtime;
    const ticket = ticketOf(job);
    for (;;) {
      try {
        if (mayBeCalled(job) && line.front(1)[0] !== ticket) await line.refresh();
        if (mayBeCalled(job) && line.shows(ticket)) return this.intake!.note(job, line);
        return await this.intake!.enter(job, line);
      } catch (error) {
        if (hasCode(error, 'UNREADABLE_RECORD')) throw error;
        if (workload.isStopping) {
          await job.moveToWait(token).catch(ignore);
          throw new PutBack();
        }
        await sleep(realClock, RETRY_JOINING_MS, workload.stopping);
      }
    }
  }

  private async admitAny(entrant: Entrant): Promise<boolean> {
    const { job, needs } = entrant;
    const line = this.lineOf(needs);
    const ticket = ticketOf(job);
    const entry = entryOf(job);
    const isCalled = (): boolean => mayBeCalled(job) && line.front().includes(ticket);
    this.intake?.note(job, undefined);
    let isRivalled = true;
    if (mayBeCalled(job) ? !isCalled() : line.isEmpty) {
      [isRivalled] = await Promise.all([hasRivals(needs), line.refresh()]);
    }
    if (!isCalled() && line.isEmpty && entry === ticket) {
      const mayTry = !isRivalled || (await this.hasRoom(needs, [], [ticket]));
      if (mayTry && (await this.take(entrant))) return true;
      await line.join([entry]);
      return this.park(entrant);
    }
    if (!isCalled()) await line.join([entry]);
    const mayTry = isCalled() || (await this.fitsBehindOthers(needs, line, ticket));
    if (!mayTry || !(await this.take(entrant))) return this.park(entrant);
    this.leave(needs, ticket);
    return true;
  }

  /** Whether there is room for a job and for all that are ahead of it. */
  private async fitsBehindOthers(needs: JobNeeds, line: JobLine, ticket: Ticket): Promise<boolean> {
    const front = line.front();
    const place = front.indexOf(ticket);
    const couldFit =
      place !== -1 && needs.all.every((need) => need.limit.room(need) > place || place === 0);
    return couldFit && this.hasRoom(needs, front.slice(0, place), front);
  }

  private async isUnrivalled(needs: JobNeeds, ticket: Ticket): Promise<boolean> {
    return !(await hasRivals(needs)) || this.hasRoom(needs, [], [ticket]);
  }

  private async hasRoom(needs: JobNeeds, ahead: Ticket[], front: Ticket[]): Promise<boolean> {
    return (await findRoom(needs, { ahead, front })).count > 0;
  }

  private async take({ job, needs, admission }: Entrant): Promise<boolean> {
    try {
      return (await admission.complete()) === undefined;
    } finally {
      if (mayBeCalled(job) && needs.shared.length > 0) void cancelBookings(needs, [ticketOf(job)]);
    }
  }

  private async park({ job, token, needs }: Entrant): Promise<false> {
    const ticket = ticketOf(job);
    const watch = this.watchOf(needs);
    await park(job, token);
    watch.forgetCall(ticket);
    // Its turn may have come while it was still active, when nobody could call it.
    if (!watch.isWatching || watch.line.front().includes(ticket)) watch.wake();
    return false;
  }

  private leave(needs: JobNeeds, ticket: Ticket): void {
    const watch = this.watchOf(needs);
    // If this fails, the watch finds the job gone.
    const leaving = watch.line.leave([ticket]).then(
      () => watch.wake(true),
      () => watch.wake(),
    );
    void this.runtime.workload.track(leaving);
  }
}

/** Whether a job can have been in a line before this start. */
function mayBeCalled(job: Job): boolean {
  return job.attemptsStarted > 1 || memberOf(job) !== undefined;
}
