/** When a schedule falls due, before daily windows and clock changes are taken into account. */
export interface Rhythm {
  /** Equal for rhythms that allow the same times, however they were written. */
  readonly key: string;
  readonly expression: string;
  /** Whether it names times of day, which run once even when the clocks skip or repeat them. */
  readonly isFixedTime: boolean;
  /** The first due instant at or after `instant` if the zone kept `offset`, or `Infinity`. */
  firstFrom(instant: number, offset: number): number;
  /** The first wall time from `wallTime` on an allowed day, if `firstFrom` ignores the days. */
  firstOpenTime?(wallTime: number): number;
  describe(): string;
}
