export type { SchedulingOptions } from './nest/options.js';
export { type SchedulingAsyncOptions, SchedulingModule } from './nest/scheduling.module.js';
export {
  DefineSchedule,
  OnOneServer,
  OnSchedule,
  Scheduled,
  type ScheduledOptions,
} from './nest/task-decorators.js';

export type {
  CatchUpOptions,
  ResumeOptions,
  RetryOptions,
} from './tasks/definition/constraint-builder.js';
export { Schedule } from './tasks/definition/schedule.js';
export type { Configure, TaskBuilder } from './tasks/definition/task-builder.js';
export type { Filter, FilterContext } from './tasks/definition/task-definition.js';
export type { AfterHook, BeforeHook, RunOutcome } from './tasks/hooks/hook-types.js';
export type { MailAddresses, Mailer, MailMessage } from './tasks/hooks/mail-types.js';
export type { PingCondition, PingUrl } from './tasks/hooks/ping.js';
export type { ProgramArguments } from './tasks/kinds/actions.js';
export { scheduledAtOf } from './tasks/kinds/job.js';
export { ProcessFailedError } from './tasks/kinds/program.js';
export type {
  BackfillRow,
  Disagreement,
  HistoryRow,
  ReplicaRow,
  ReplicaRun,
  Resumption,
  TaskRow,
  TaskStatus,
} from './tasks/registry/row-types.js';
export type { BackfillRange } from './tasks/registry/backfill.js';
export { type NextRunsOptions, ScheduleRegistry } from './tasks/registry/schedule-registry.js';
export type { RunResult, TaskContext, WrapRun } from './tasks/run/task-context.js';

export type {
  HandlerBuilder,
  StoredContext,
  StoredSubject,
} from './tasks/stored/handler-builder.js';
export type { Instant } from './calendar/typed-dates.js';
export type { DeleteManyOptions } from './tasks/stored/deletion.js';
export { type ScheduleType, scheduleType, type SpecFor } from './tasks/stored/schedule-type.js';
export type { ScheduleId, ScheduleSpec } from './tasks/stored/spec.js';
export type { StoredCountOptions, StoredListOptions, StoredPage } from './tasks/stored/listing.js';
export type { HistoryOptions } from './tasks/registry/history-rows.js';
export type { ErrorDetails, Failure } from './support/failure.js';
export type { StoredRow } from './tasks/stored/stored-rows.js';
export { type SchedulePreview, StoredSchedules } from './tasks/stored/stored-schedules.js';

export { Outbox, type OutboxQueue } from './outbox/outbox.js';
export type { OutboxTransaction } from './outbox/transaction.js';

export { LockService, type LockOptions } from './coordination/lock-service.js';
export { Leader } from './nest/leader.js';
export type { Lock } from './coordination/held-lock.js';

export { fileStore } from './stores/file/index.js';
export { memoryStore } from './stores/memory.js';
export { partitionOf, PARTITIONS } from './stores/partitions.js';
export {
  type CountOptions,
  type IndexEntry,
  type ListOptions,
  type ListResult,
  type ReadResult,
  type ScanOptions,
  type ScanResult,
  SCHEDULING_STORE,
  type SchedulingStore,
  type ScoredValue,
  type StoreIndex,
  type SwapResult,
} from './stores/store.js';

export type { Clock, Timer } from './support/clock.js';
export type { Duration } from './support/duration.js';
export type { ErrorHandler, ErrorOrigin } from './support/error-reporter.js';
export { SchedulingError, type SchedulingErrorCode, UnknownTaskError } from './support/errors.js';
export type {
  InterruptionCause,
  JobEvent,
  LockHolder,
  SchedulingEventMap,
  SchedulingEventName,
  MissCause,
  SkipReason,
  TaskRunEvent,
  TaskSubject,
} from './support/event-types.js';
export { SchedulingEvents } from './support/events.js';
export type { CronValues } from './calendar/frequency-builder.js';

export { currentLock } from './jobs/current-lock.js';
export { type DispatchOutcome, dispatchOutcome } from './support/dispatch-outcome.js';
export { RetryAfter } from './jobs/retry-after.js';
export { JobLines } from './steering/job-lines.js';
export type { FirstJob, LinePage, LineRow, WaitsFor } from './steering/line-row.js';
export { JobPolicies } from './nest/jobs/job-policies.js';
export { JobRouter, OnJob } from './nest/jobs/job-router.js';
export type {
  ConcurrencyOptions,
  DebounceOptions,
  JobPolicyOptions,
  LimitOptions,
  LimitSize,
  OverlapOptions,
  RateOptions,
  ThrottleOptions,
  UniqueOptions,
} from './nest/jobs/decorator-types.js';
export {
  DebounceFor,
  MaxConcurrent,
  RateLimited,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  ThrottlesExceptions,
  WithoutOverlapping,
} from './nest/jobs/decorators.js';
