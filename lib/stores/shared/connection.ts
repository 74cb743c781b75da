import { realClock, sleep } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';

/** One attempt to talk to a server. Once lost, it is closed and replaced, never repaired. */
export interface Session<Client> {
  readonly client: Client;
  /** Resolves once the client takes commands. */
  readonly ready?: Promise<unknown>;
  /** Lets go of every handle without waiting for the server. */
  close(): void;
}

/** Starts a session, which calls `lost` if it finds that it can no longer work. */
export type OpenSession<Client> = (lost: (reason: unknown) => void) => Session<Client>;

interface Call<Client> {
  readonly startedAtTick: number;
  start(client: Client): void;
  reject(error: unknown): void;
}

/** How long closing a store waits for the calls in flight. */
export const CLOSE_GRACE_MS = 500;

const DRAIN_POLL_MS = 5;
const TICK_MS = 500;
/** Counted in ticks, so that a stall of this process is not blamed on the server. */
const LIMIT_TICKS = 11;
const RECONNECT_PAUSE_MS = 100;
const UNREFERENCED_IDLE_MS = 50;

/**
 * Connects on first use and again after any loss. A call is sent at most once, and fails along with
 * its session, so nothing piles up during an outage and nothing is replayed after it. Sockets, pools
 * and timers outlive the caller that happened to need them first, so all start outside its context.
 */
export class Connection<Client> {
  /** Oldest first. Not a `Set`, whose old tables would keep finished batches in memory. */
  private readonly calls: Call<Client>[] = [];
  /** Identifies the current attempt, so that news from an earlier one is ignored. */
  private attempt: AbortController | undefined;
  private session: Session<Client> | undefined;
  private isReady = false;
  private lostAt = -Infinity;
  private ticks = 0;
  private watchdog: NodeJS.Timeout | undefined;
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly server: string,
    private readonly open: OpenSession<Client>,
  ) {}

  /** Runs `work` once connected. Calls start in the order in which they were made. */
  use<Result>(work: (client: Client) => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const call: Call<Client> = {
        startedAtTick: this.ticks,
        start: (client) => {
          outsideContext(() => work(client)).then(
            (result) => {
              this.forget(call);
              resolve(result);
            },
            (error: unknown) => {
              this.forget(call);
              reject(error);
            },
          );
        },
        reject,
      };
      this.calls.push(call);
      if (this.isReady) call.start(this.session!.client);
      else if (this.attempt === undefined) void outsideContext(() => this.connect());
    });
  }

  /** From now until `close()`, hangs up whenever idle. Few clients can unreference their sockets. */
  unref(): void {
    const dropIfIdle = (): void => {
      if (this.calls.length === 0) this.drop(undefined);
    };
    this.idleTimer ??= outsideContext(() => setTimeout(dropIfIdle, UNREFERENCED_IDLE_MS).unref());
  }

  /** Gives up on the current session, and fails its calls with `reason`. */
  lose(reason: unknown): void {
    this.lostAt = realClock.monotonic();
    this.drop(reason);
  }

  /** Resolves once no call is in flight, or after the grace period. */
  async drain(): Promise<void> {
    const giveUpAt = realClock.monotonic() + CLOSE_GRACE_MS;
    while (this.calls.length > 0 && realClock.monotonic() < giveUpAt) {
      await sleep(realClock, DRAIN_POLL_MS);
    }
  }

  close(): void {
    clearTimeout(this.idleTimer);
    this.idleTimer = undefined;
    this.drop(new Error(`The connection to ${this.server} was closed.`));
  }

  private async connect(): Promise<void> {
    const attempt = (this.attempt = new AbortController());
    const lost = (reason: unknown): void => {
      if (this.attempt === attempt) this.lose(reason);
    };
    this.watchdog = setInterval(() => this.tick(), TICK_MS).unref();
    try {
      const pauseMs = this.lostAt + RECONNECT_PAUSE_MS - realClock.monotonic();
      if (pauseMs > 0) await sleep(realClock, pauseMs, attempt.signal);
      if (attempt.signal.aborted) return;
      const { client, ready } = (this.session = this.open(lost));
      await ready;
      if (attempt.signal.aborted) return;
      this.isReady = true;
      for (const call of [...this.calls]) call.start(client);
    } catch (error) {
      lost(error);
    }
  }

  private forget(call: Call<Client>): void {
    const index = this.calls.indexOf(call);
    if (index !== -1) this.calls.splice(index, 1);
    this.idleTimer?.refresh();
  }

  private tick(): void {
    this.ticks++;
    const [oldest] = this.calls;
    if (oldest === undefined || this.ticks - oldest.startedAtTick < LIMIT_TICKS) return;
    this.lose(new Error(`${this.server} did not answer within 5 seconds.`));
  }

  private drop(reason: unknown): void {
    const { attempt, session } = this;
    this.attempt = this.session = undefined;
    this.isReady = false;
    clearInterval(this.watchdog);
    attempt?.abort();
    for (const call of this.calls.splice(0)) call.reject(reason);
    session?.close();
  }
}
