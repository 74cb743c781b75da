import type { SchedulingStore } from '../stores/store.js';
import type { Clock } from '../support/clock.js';
import type { Duration } from '../support/duration.js';
import type { ErrorHandler } from '../support/error-reporter.js';

export interface SchedulingOptions {
  readonly store?: SchedulingStore;
  readonly stores?: Readonly<Record<string, SchedulingStore>>;
  readonly namespace?: string;
  readonly lease?: Duration;
  readonly shutdownTimeout?: Duration;
  readonly onError?: ErrorHandler;
  readonly clock?: Clock;
}
