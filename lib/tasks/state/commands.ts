import type { MissCause, SkipReason } from '../../support/event-types.js';
import type { Failure } from '../../support/failure.js';
import type { Backfill, Interruption, Occurrence, OpenRun, Span, TaskState } from './task-state.js';

/** What a replica can ask of a task's state. */
export type Command =
  /** Follows the schedule in force, and notices dead runs, missed occurrences and overdue work. */
  | { readonly type: 'check' }
  | ClaimCommand
  | DeclineCommand
  /** Takes back a claim under which nothing ran, so that its occurrence is open again. */
  | { readonly type: 'withdraw'; readonly owner: string; readonly occurrence: Occurrence }
  | RenewCommand
  | FinishCommand
  | InterruptCommand
  /** Takes the lock from a run that has had it for as long as it may. */
  | { readonly type: 'evict'; readonly owner: string }
  /** Takes the lock from a run by hand. */
  | { readonly type: 'release'; readonly runId: string }
  /** Takes the lock from the runs whose leases have ended. */
  | { readonly type: 'expire' }
  /** Drops a run that the record no longer needs, such as an abandoned one that is in the history. */
  | { readonly type: 'forget'; readonly owner: string }
  /** Notes that a parallel run has moved to a record of its own, or back, or that such runs are gone. */
  | { readonly type: 'move-out'; readonly owner: string }
  | { readonly type: 'move-back'; readonly run: OpenRun }
  | { readonly type: 'keep-listed'; readonly number: number }
  | { readonly type: 'close'; readonly numbers: readonly number[] }
  | { readonly type: 'backfill'; readonly backfill: Backfill }
  | { readonly type: 'cancel-backfills' }
  | { readonly type: 'set-mode'; readonly mode: TaskState['mode'] }
  | DowntimeCommand
  /** Notes a replica that keeps its own record of the task. `live` are never dropped for room. */
  | { readonly type: 'enlist'; readonly server: string; readonly live: readonly string[] };

/** The pause check, the claim on the instant and the lock, in one step. */
export interface ClaimCommand {
  readonly type: 'claim';
  readonly occurrence: Occurrence;
  readonly owner: string;
  readonly host: string;
  readonly pid: number;
  readonly leaseMs: number;
  /** False if the filters were not asked because the task seemed to be paused. */
  readonly isApproved: boolean;
  /** The `version` of the task that the filters approved. */
  readonly version?: string | undefined;
  /** False if the process runs all that it may. The occurrence is then queued for any replica. */
  readonly hasRoom: boolean;
}

/** This replica says no. That claims nothing: another may still say yes. */
export interface DeclineCommand {
  readonly type: 'decline';
  readonly occurrence: Occurrence;
  readonly reason: SkipReason;
  /** What a filter threw. */
  readonly failure?: Failure | undefined;
  /** The `version` of the task that the filters were asked about. */
  readonly version?: string | undefined;
}

/** Has one server's record account for the time up to `through` in which the task had no server. */
export interface DowntimeCommand {
  readonly type: 'count-downtime';
  /** The states of the task's own record, and of the servers that have gone. */
  readonly shared: TaskState;
  readonly former: readonly TaskState[];
  readonly through: number;
}

export interface RenewCommand {
  readonly type: 'renew';
  readonly owner: string;
  readonly leaseMs: number;
  readonly token: number;
  /** The owner's latest, as JSON text. After a loss of data the record may have an older one. */
  readonly checkpoint: string | undefined;
}

/** Leaves a resumable run for any replica to go on with. */
export interface InterruptCommand extends Pick<RenewCommand, 'owner' | 'checkpoint'> {
  readonly type: 'interrupt';
  readonly cause: Interruption['cause'];
}

export interface FinishCommand {
  readonly type: 'finish';
  readonly run: OpenRun;
  readonly token: number;
  readonly hasSucceeded: boolean;
}

/** What a command came to. Each is true only once the new state is stored. */
export type TaskEvent =
  | { readonly type: 'granted'; readonly run: OpenRun }
  | {
      readonly type: 'skipped';
      readonly scheduledAt: number;
      readonly reason: SkipReason;
      readonly blocker?: OpenRun | undefined;
    }
  | { readonly type: 'missed'; readonly span: Span; readonly cause: MissCause }
  | { readonly type: 'overdue'; readonly dueAt: number }
  /** The lock was taken, but nothing is stored: another replica may yet start the occurrence. */
  | { readonly type: 'left' }
  /** The occurrence has been queued, for any replica that is below its cap. */
  | { readonly type: 'no-room' }
  | { readonly type: 'evicted' }
  | { readonly type: 'interrupted'; readonly run: OpenRun; readonly cause: Interruption['cause'] }
  /** The run is to stop, because a newer occurrence takes its place. */
  | { readonly type: 'replacing'; readonly run: OpenRun; readonly scheduledAt: number }
  /** The run's lease has ended, but its process may only be busy. Find out, and ask again. */
  | { readonly type: 'lapsed'; readonly run: OpenRun }
  | { readonly type: 'backfilling'; readonly backfill: Backfill }
  /** The backfill overlaps `rival` or, with none, is one too many. */
  | { readonly type: 'refused'; readonly rival: Backfill | undefined }
  | { readonly type: 'cancelled' };

export interface Transition {
  /** The state that was passed in, if nothing has changed. */
  readonly state: TaskState;
  readonly events: readonly TaskEvent[];
}

export function eventOf<Type extends TaskEvent['type']>(
  { events }: Transition,
  type: Type,
): Extract<TaskEvent, { type: Type }> | undefined {
  for (let index = events.length - 1; index >= 0; index--) {
    if (events[index]!.type === type) return events[index] as Extract<TaskEvent, { type: Type }>;
  }
  return undefined;
}
