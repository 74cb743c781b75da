import { DAY } from '../support/duration.js';
import type { RecurrenceSpec } from './calendar-spec.js';
import type { Zone } from './zone-offsets.js';

/** The rarest date, a given weekday on 29 February, can take 40 years to come round. */
export const SEARCH_LIMIT = 41 * 366 * DAY;

/** When a schedule falls due, before daily windows and clock changes are taken into account. */
export interface Recurrence {
  /** Equal for recurrences that allow the same times, however they were written. */
  readonly key: string;
  readonly expression: string;
  readonly spec: RecurrenceSpec;
  /** Whether it names times of day, which run once even when the clocks skip or repeat them. */
  readonly isFixedTime: boolean;
  /** Equal for the same instants. It names `zone` only if the zone has a bearing on them. */
  identityIn(zone: Zone): string;
  /** The first due instant at or after `instant` if the zone kept `offset`, or `Infinity`. */
  firstFrom(instant: number, offset: number): number;
  /** The first wall time from `wallTime` on an allowed day, if `firstFrom` ignores the days. */
  firstOpenTime?(wallTime: number): number;
  describe(zone: Zone): string;
}
