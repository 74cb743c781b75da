import { SECOND } from '../support/duration.js';

/** A stretch of time in which calls of a store failed, on the store's clock. */
export interface Outage {
  readonly from: number;
  readonly to: number;
}

const MOST_KEPT = 20;
/** Failures that are closer than this belong to one outage. A heartbeat tries again sooner. */
const LONGEST_GAP_MS = 5 * SECOND;

/** When this process could not use a store, which explains what it has missed. */
export class OutageTimes {
  /** Oldest first. */
  latest: readonly Outage[] = [];

  /** For a call that was made at `from` and has failed at `to`. */
  note(from: number, to: number): void {
    const last = this.latest.at(-1);
    this.latest =
      last && from <= last.to + LONGEST_GAP_MS
        ? this.latest.with(-1, { from: Math.min(last.from, from), to })
        : [...this.latest, { from, to }].slice(-MOST_KEPT);
  }
}
