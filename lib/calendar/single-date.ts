import type { RecurrenceSpec } from './calendar-spec.js';
import type { Recurrence } from './recurrence.js';
import { formatInZone } from './typed-dates.js';
import type { Zone } from './zone-offsets.js';

/** A schedule that is due only once. */
export class SingleDate implements Recurrence {
  readonly isFixedTime = false;
  readonly expression: string;

  constructor(private readonly instant: number) {
    this.expression = new Date(instant).toISOString();
  }

  get key(): string {
    return `once ${this.instant}`;
  }

  get spec(): RecurrenceSpec {
    return { at: this.instant };
  }

  identityIn(): string {
    return this.key;
  }

  firstFrom(instant: number): number {
    return instant <= this.instant ? this.instant : Infinity;
  }

  describe(zone: Zone): string {
    return `Once, at ${formatInZone(this.instant, zone)}`;
  }
}
