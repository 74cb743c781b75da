import { realClock } from '../../support/clock.js';
import type { Ticket } from './tickets.js';

/** The longest that a job keeps its worker's slot while it waits. */
export const BRIEF_WAIT_MS = 100;
/** How much of its estimate the latest job makes up. */
const WEIGHT_OF_LATEST = 0.1;

/** How long the jobs of a queue take in this process, to tell whether a turn will come soon. */
export class Pace {
  private meanMs = 0;
  /** How long BullMQ takes to record the end of a job, which is about one round trip. */
  private recordingMs = 0;

  /** How long a job that has ended keeps its locks for the next. That can take a second round trip. */
  get lingerMs(): number {
    return Math.min(3 * this.recordingMs + 1, BRIEF_WAIT_MS / 4);
  }

  noteRecording(tookMs: number): void {
    this.recordingMs += (tookMs - this.recordingMs) * WEIGHT_OF_LATEST;
  }

  note(tookMs: number): void {
    // One long job is evidence enough, and is forgotten after some dozens of short ones.
    const weight = tookMs >= BRIEF_WAIT_MS ? 1 : WEIGHT_OF_LATEST;
    this.meanMs += (Math.min(tookMs, BRIEF_WAIT_MS) - this.meanMs) * weight;
  }

  isWorthWaitingFor(jobs: number): boolean {
    return jobs * this.meanMs < BRIEF_WAIT_MS / 2;
  }
}

/** A job that this process has in hand, with the way to wake it if it sleeps. */
interface Guest {
  readonly ticket: Ticket;
  wake: (() => void) | undefined;
}

/**
 * The jobs of one line that this process has in hand, running or about to. One whose turn is moments
 * away waits here, which costs far less than going back to the queue and being started again.
 */
export class Lobby {
  /** In order of arrival. There are no more than the worker has slots. */
  private jobs: readonly Guest[] = [];

  get size(): number {
    return this.jobs.length;
  }

  has(ticket: Ticket): boolean {
    return this.find(ticket) !== undefined;
  }

  enter(ticket: Ticket): void {
    if (!this.has(ticket)) this.jobs = [...this.jobs, { ticket, wake: undefined }];
  }

  exit(ticket: Ticket): void {
    this.jobs = this.jobs.filter((job) => job.ticket !== ticket);
  }

  /** Resolves to whether the job was woken within `limitMs`. */
  sleep(ticket: Ticket, limitMs: number): Promise<boolean> {
    const job = this.find(ticket);
    return new Promise((resolve) => {
      const end = (wasWoken: boolean): void => {
        timer.cancel();
        if (job) job.wake = undefined;
        resolve(wasWoken);
      };
      const timer = realClock.setTimer(() => end(false), limitMs, true);
      if (job) job.wake = () => end(true);
    });
  }

  wake(ticket: Ticket | undefined): void {
    this.find(ticket)?.wake?.();
  }

  /** Wakes the job that has slept longest, and returns whether there was one. */
  wakeNext(): boolean {
    const wake = this.jobs.find((job) => job.wake)?.wake;
    wake?.();
    return wake !== undefined;
  }

  private find(ticket: Ticket | undefined): Guest | undefined {
    return this.jobs.find((job) => job.ticket === ticket);
  }
}
