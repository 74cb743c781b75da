import type { Extension } from '../../coordination/stall/job-locks.js';
import type { Recipe } from '../../stores/recipe.js';
import { realClock, realSetImmediate } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { MINUTE } from '../../support/duration.js';

/** An id can be used again, so a job is known by its timestamp too. */
export interface JobEntry {
  readonly id: string;
  readonly timestamp: string;
}

/** Has the lines of a job's `label` catch up with what has become of it. */
export interface Review extends JobEntry {
  readonly label: string;
  readonly isRemoved?: boolean;
  /** Its parent, if that is in the same queue and may have been waiting for it. */
  readonly parentId?: string | undefined;
}

/** What a line is closed for. `limit` is a limit function that failed, and `store` an outage. */
export type Closure = 'rate' | 'breaker' | 'slots' | 'limit' | 'store' | 'purge';

/** A line's number of places, and whether it is closed. Times are on the default store's clock. */
export interface Room {
  readonly size?: number;
  readonly closed?: Closure;
  /** When a job may ask again. A closed line needs it. */
  readonly opensAt?: number;
  /** When the answer is expected to change. */
  readonly closedUntil?: number | undefined;
}

export interface LineState extends Pick<Room, 'closed' | 'closedUntil'> {
  readonly name: string;
  /** How many jobs wait in it, without those that hold a place. */
  readonly length: number;
  /** `dueAt` is the end of a holder's own delay or backoff. */
  readonly holders?: readonly { id: string; isRunning: boolean; dueAt?: number }[];
  readonly nextId?: string;
  readonly isPaused: boolean;
  /** The job whose failure paused it. */
  readonly failedId?: string;
}

type Running = { id: string; token: string };

/** Each atomic step, with what it takes and gives. One with a `token` needs the job's lock. */
interface Steps {
  label: [JobEntry & { label: string }, unknown];
  review: [Review, unknown];
  /** Gives up one place of a running job. */
  leave: [Running & { name: string }, unknown];
  /** Has the line pause if the attempt that is about to be recorded is the job's last. */
  fail: [Running & { name: string }, unknown];
  /** Returns a job whose handler has not run to the front of its line, or to the back. */
  putBack: [Running & { isLast: boolean }, unknown];
  set: [Room & { name: string }, unknown];
  /** Gives whether that changed anything. */
  pause: [{ name: string; isPaused: boolean }, boolean];
  /** Makes a job that is not running active under `token`, so that it can be failed. */
  seize: [JobEntry & { token: string; lockMs: number }, boolean];
  /** Puts an ordered job at the end of its line before it has come up. */
  enrol: [{ id: string }, unknown];
  /** Parks a job if it is still delayed by `delay`. */
  adopt: [{ id: string; delay: number }, unknown];
  /** Tidies a slice of the lines, unless one was within `restMs`. Gives whether the pass goes on. */
  sweep: [{ policies: string; restMs: number }, boolean];
  read: [{ name: string }, LineState];
  /** The names of the lines that are paused or have waiting jobs, longest first. */
  list: [{ offset: number; limit: number }, { names?: string[] }];
  /** `policies` is what the last sweep was given. */
  summary: [object, { waiting: number; policies?: string }];
}

/** The places that a job was fetched with. */
export interface Grant {
  readonly id: string;
  readonly label: string;
  readonly fence: string;
  /** The highest rank of a debounced identity that has started, this job's included. */
  readonly rank?: string;
  /** For each line with a size of its own: that size, and how many places are held. */
  readonly sizes?: readonly number[];
}

/** What an exchange has to tell a worker. Here and above, a list is absent if it is empty. */
export interface News {
  readonly grants?: readonly Grant[];
  /** Jobs at the front of the queue that need a label. `data` and `opts` are JSON. */
  readonly unknown?: readonly (JobEntry & { name: string; data: string; opts: string })[];
  readonly paused?: readonly { name: string; jobId: string }[];
  /** Whether it stopped short, so that a fetch with no job says nothing of the queue. */
  readonly hasMore?: boolean;
  readonly opensAt?: number;
}

export type Reply = News & Partial<Record<Part, readonly unknown[]>>;

/** The worker whose fetches go through a store. */
export interface Fetcher {
  /** `names` are the job names that have lines, unless all do. */
  terms(): { clock: number; signature: string; names: Record<string, true> | undefined };
  /** `sentAt` is real monotonic time. */
  hear(reply: Reply, sentAt: number): void;
  /** Called as BullMQ is about to finish a job. It gives what to review in the same step, if it can. */
  finishing(args: readonly unknown[]): Review | undefined;
}

/** What goes into one exchange. */
export interface Batch<Call> {
  readonly steps: readonly object[];
  readonly finishes: readonly { call: Call; review: Review }[];
  readonly fetches: readonly Call[];
}

type Part = keyof Batch<unknown>;
type Waiting = { item: unknown; resolve(result: unknown): void; reject(error: unknown): void };

const PARTS: readonly Part[] = ['steps', 'finishes', 'fetches'];
/** Two exchanges for a busy worker let it work on one reply while the server makes the other. */
const MOST_AT_ONCE: Record<Part, number> = { steps: 500, finishes: 25, fetches: 25 };

/**
 * The lines of one queue, in the queue's own database. All that is asked in one turn of the event
 * loop is one atomic exchange. `Call` is a command that BullMQ has built.
 */
export abstract class LineStore<Call = unknown> {
  protected fetcher: Fetcher | undefined;
  private readonly waiting: Record<Part, Waiting[]> = { steps: [], finishes: [], fetches: [] };
  private isPlanned = false;

  run<Kind extends keyof Steps>(kind: Kind, step: Steps[Kind][0]): Promise<Steps[Kind][1]> {
    return this.ask('steps', { kind, ...step }) as Promise<Steps[Kind][1]>;
  }

  /** For a step that a sweep, or BullMQ's check for stalled jobs, makes up for if it is lost. */
  send<Kind extends keyof Steps>(kind: Kind, step: Steps[Kind][0]): void {
    this.run(kind, step).catch(ignore);
  }

  /** Has every fetch of the worker that this store was opened on go through the lines. */
  abstract serve(fetcher: Fetcher): void;

  /** How another thread can reach the database, once a job has been fetched. It throws if none can. */
  abstract recipe(): Recipe;

  /** What such a thread runs to extend each lock whose token begins with `tokenStart`. */
  abstract extensionOf(tokenStart: string, lockMs: number): Extension;

  /** Deletes all lines. */
  abstract clear(): Promise<void>;

  protected abstract exchange(terms: object, batch: Batch<Call>): Promise<Reply>;

  protected ask(part: Part, item: unknown): Promise<unknown> {
    if (!this.isPlanned) outsideContext(() => realSetImmediate(() => void this.flush()));
    this.isPlanned = true;
    return new Promise((resolve, reject) => this.waiting[part].push({ item, resolve, reject }));
  }

  /** Whether the server takes exchanges in the order of sending, so that several can be under way. */
  protected abstract readonly keepsOrder: boolean;

  private async flush(): Promise<void> {
    while (PARTS.some((part) => this.waiting[part].length > 0)) {
      const sent = this.sendBatch();
      if (!this.keepsOrder) await sent;
    }
    this.isPlanned = false;
  }

  private async sendBatch(): Promise<void> {
    const taken = PARTS.map((part) => this.waiting[part].splice(0, MOST_AT_ONCE[part]));
    const [steps, finishes, fetches] = taken.map((all) => all.map(({ item }) => item));
    const [now, sentAt] = [Date.now(), realClock.monotonic()];
    // A parked job falls due within the hour, in case no worker with its policy is left. The spread
    // keeps a long backlog from coming up all at once.
    const parkUntil = now + Math.floor((30 + 29 * Math.random()) * MINUTE);
    const terms = { now, parkUntil, clock: 0, ...this.fetcher?.terms() };
    try {
      const reply = await this.exchange(terms, { steps, finishes, fetches } as Batch<Call>);
      this.fetcher?.hear(reply, sentAt);
      PARTS.forEach((part, at) => taken[at]!.forEach((it, n) => settle(it, reply[part]![n])));
    } catch (error) {
      for (const { reject } of taken.flat()) reject(error);
    }
  }
}

/** One of BullMQ's commands can fail alone. */
function settle({ resolve, reject }: Waiting, result: unknown): void {
  const { error } = result as { error?: string };
  if (error === undefined) resolve(result);
  else reject(new Error(error));
}
