// Each name is a cell of memory that the main thread and the stall thread share. Times are on the
// main thread's monotonic clock.
const CELLS = [
  // The main thread writes these.
  'overdueAt',
  'renewedAt',
  'shortestLeaseMs',
  'longestLeaseMs',
  // The stall thread writes these, and the cells of `GAPS_MS` after them.
  'wroteAt',
  'keyExpiresAt',
] as const;

type Cell = (typeof CELLS)[number];

/**
 * Whether writes followed each other closely enough depends on the length of the lease. So for
 * each of these gaps, from 50 ms to two days, a cell says since when none has been longer.
 */
const GAPS_MS = Array.from({ length: 88 }, (_, step) => 50 * 2 ** (step / 4));

/** Stands in for `Infinity`, which a cell cannot hold. */
export const NEVER = Number.MAX_SAFE_INTEGER;

/** One write that the store has confirmed. */
export interface ConfirmedWrite {
  /** Leases count from here. */
  readonly at: number;
  readonly confirmedAt: number;
  readonly ttlMs: number;
  /** Whether the key was absent, so that nothing had been keeping others out. */
  readonly isFirst: boolean;
}

/** What the two threads know of each other. Neither has to wait for the other to read it. */
export class SharedTimes {
  private readonly cells: BigInt64Array;

  constructor(readonly memory = new SharedArrayBuffer(8 * (CELLS.length + GAPS_MS.length))) {
    this.cells = new BigInt64Array(memory);
  }

  get(cell: Cell): number {
    return this.load(CELLS.indexOf(cell));
  }

  set(cell: Cell, value: number): void {
    this.store(CELLS.indexOf(cell), value);
  }

  // Gaps are stored before the write that ended them, and read after it. A reader that comes in
  // between then errs on the short side.
  noteWrite({ at, confirmedAt, ttlMs, isFirst }: ConfirmedWrite): void {
    const gapMs = isFirst ? Infinity : confirmedAt - this.get('wroteAt');
    GAPS_MS.forEach((limitMs, step) => {
      if (gapMs >= limitMs) this.store(CELLS.length + step, Math.ceil(confirmedAt));
    });
    this.set('wroteAt', at);
    this.set('keyExpiresAt', at + ttlMs);
  }

  /**
   * Until when the stall thread has kept a lease that lapses at `validUntil`, if each of its writes
   * is good for `spanMs`. It is 0 unless they began in time and went on without a gap.
   */
  keptUntil(validUntil: number, spanMs: number): number {
    const until = Math.min(this.get('keyExpiresAt'), this.get('wroteAt') + spanMs);
    const step = GAPS_MS.findLastIndex((limitMs) => limitMs <= spanMs);
    return step >= 0 && this.load(CELLS.length + step) < validUntil ? until : 0;
  }

  private load(index: number): number {
    return Number(Atomics.load(this.cells, index));
  }

  private store(index: number, value: number): void {
    Atomics.store(this.cells, index, BigInt(Math.floor(value)));
  }
}
