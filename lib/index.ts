export { LockService, type LockOptions } from './locks/lock-service.js';
export type { Lock } from './locks/locks.js';

export { fileStore } from './stores/file/index.js';
export { memoryStore } from './stores/memory.js';
export {
  type ReadResult,
  SCHEDULING_STORE,
  type SchedulingStore,
  type SwapResult,
} from './stores/store.js';

export type { Clock, Timer } from './support/clock.js';
export type { Duration } from './support/duration.js';
export type { ErrorHandler, ErrorOrigin } from './support/error-reporter.js';
export { SchedulingError, type SchedulingErrorCode } from './support/errors.js';
export type {
  JobEvent,
  LockHolder,
  SchedulingEventMap,
  SchedulingEventName,
  SkipReason,
  TaskRunEvent,
} from './support/event-types.js';
export { SchedulingEvents } from './support/events.js';
export type { CronValues } from './calendar/frequency-builder.js';

export { type DispatchOutcome, dispatchOutcome } from './jobs/dispatch-outcome.js';
export type {
  DebounceOptions,
  JobPolicyOptions,
  OverlapOptions,
  UniqueOptions,
} from './nest/jobs/decorator-types.js';
export {
  DebounceFor,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from './nest/jobs/decorators.js';
