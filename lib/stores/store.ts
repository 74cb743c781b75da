/** The injection token of the store in use. */
export const SCHEDULING_STORE = 'nestjs-scheduling:store';

/** What a read found, in the order of its keys. */
export interface ReadResult {
  readonly values: readonly (string | undefined)[];
  /** The store's clock while it answered, in epoch milliseconds. Keep any fraction. */
  readonly now: number;
}

/** How a swap ended. */
export interface SwapResult {
  readonly swapped: boolean;
  /** After a failed swap, what the key holds instead. */
  readonly current?: string | undefined;
  /** The store's clock while it answered, in epoch milliseconds. Keep any fraction. */
  readonly now: number;
}

/**
 * Text under keys, with expiry and an atomic swap. Every rule about locks and schedules lives
 * above this port, so an adapter holds no policy.
 *
 * Keys are case-sensitive printable ASCII without spaces, up to 250 characters. Values are any
 * non-empty, well-formed text up to 300 kB. `ttlMs` is a positive integer of up to ten years, and
 * an expired key is absent to every method. A call that cannot be answered rejects.
 */
export interface SchedulingStore {
  /** For the boot log, such as `redis`. It must hold no secret. */
  readonly name: string;
  /** Who sees the same data: this process, the processes of this host, or every host. */
  readonly scope: 'process' | 'host' | 'cluster';

  /** Reads any number of keys, none included, in as few round trips as the backend allows. */
  read(keys: readonly string[]): Promise<ReadResult>;
  /** Atomically writes `next` if the key holds `expected`, where `undefined` means absent. */
  swap(key: string, expected: string | undefined, next: string, ttlMs: number): Promise<SwapResult>;
  /** Writes whatever the key holds. */
  write(key: string, value: string, ttlMs: number): Promise<void>;

  /**
   * Called at boot. Throws if the configuration can never work, which fails the boot. It must not
   * connect: a store connects on first use, and an outage is not a mistake.
   */
  validate?(): void | Promise<void>;
  /** Lets the process exit although the store's own connections are open. */
  unref?(): void;
  /** Closes what the store opened, never a client that it was lent. A later call reopens it. */
  close?(): Promise<void>;
}
