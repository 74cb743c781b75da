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

  /** The optional second part of the port, which stored schedules need. */
  readonly index?: StoreIndex | undefined;

  /**
   * Called at boot. Throws if the configuration can never work, which fails the boot. It must not
   * connect: a store connects on first use, and an outage is not a mistake.
   */
  validate?(): void | Promise<void>;
  /** For the boot log: when the backend is set up to lose data, such as `when it restarts`. */
  dataRisks?(): Promise<string[]>;
  /** Lets the process exit although the store's own connections are open. */
  unref?(): void;
  /** Closes what the store opened, never a client that it was lent. A later call reopens it. */
  close?(): Promise<void>;
}

/** What an index keeps under an id. */
export interface ScoredValue {
  readonly value: string;
  /** A safe integer of epoch milliseconds. */
  readonly score: number;
}

/** One entry of a collection. */
export interface IndexEntry extends ScoredValue {
  readonly id: string;
}

/** Which entries a scan looks for. */
export interface ScanOptions {
  /** One or more different numbers, each from 0 to `PARTITIONS - 1`. */
  readonly partitions: readonly number[];
  /** The highest score to return. It may have a fraction, or be infinite. */
  readonly through: number;
  /** The most entries to return. With 0, the scan only asks for `nextScore`. */
  readonly limit: number;
}

/** What a scan found. */
export interface ScanResult extends ListResult {
  /** The lowest score in those partitions among the entries that were not returned. */
  readonly nextScore: number | undefined;
}

/** Which page of a collection to list. */
export interface ListOptions {
  /** Only ids that start with this text. */
  readonly prefix?: string | undefined;
  /** Only ids that come after this one, which need not exist. */
  readonly after?: string | undefined;
  readonly limit: number;
}

/** A page of entries. */
export interface ListResult {
  readonly entries: readonly IndexEntry[];
  /** The store's clock while it answered, in epoch milliseconds. Keep any fraction. */
  readonly now: number;
}

/** Which entries to count. */
export interface CountOptions {
  /** The highest score to count. Without it, every entry counts. */
  readonly through?: number | undefined;
}

/**
 * Collections of entries that never expire, sorted both by score and by id.
 *
 * A collection is named as a key is, and a value is what a key can hold. An id is any well-formed
 * text of 1 to 200 UTF-16 units, and every character of it counts. Each entry lies in the partition
 * that `partitionOf(id)` gives.
 */
export interface StoreIndex {
  /** Reads the values of any number of ids, none included. */
  read(collection: string, ids: readonly string[]): Promise<ReadResult>;
  /**
   * If the entry's value is `expected`, changes its value and its score in one atomic step. On
   * either side `undefined` means absent, so a `next` of `undefined` deletes.
   */
  swap(
    collection: string,
    id: string,
    expected: string | undefined,
    next: ScoredValue | undefined,
  ): Promise<SwapResult>;
  /**
   * Finds entries with a score of at most `through`, lowest first, at a cost that does not depend
   * on the size of the collection. A store may take only a share of `limit` from each partition,
   * but never leaves out the lowest entry of all. So it is `nextScore` that tells whether more are
   * due, and not the number of entries.
   */
  scan(collection: string, options: ScanOptions): Promise<ScanResult>;
  /** Lists entries in the order of their ids' UTF-8 bytes. Only the last page is short. */
  list(collection: string, options: ListOptions): Promise<ListResult>;
  /** Counts entries. This may take longer the more there are. */
  count(collection: string, options?: CountOptions): Promise<number>;
  /** Rejects with the code `STORE_UNSUPPORTED` if the backend is set up to evict entries. */
  checkDurable?(): Promise<void>;
}
