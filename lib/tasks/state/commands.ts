import type { SkipReason } from '../../support/event-types.js';
import type { Occurrence } from './due.js';
import type { OpenRun, Span, TaskState } from './task-state.js';

/** What a replica can ask of a task's state. */
export type Command =
  /** Follows the schedule in force, and notices dead runs, missed occurrences and overdue work. */
  | { readonly type: 'check' }
  | ClaimCommand
  /** This replica says no. That claims nothing: another may still say yes. */
  | { readonly type: 'decline'; readonly scheduledAt: number; readonly reason: SkipReason }
  /** Takes back a claim under which nothing ran, so that its occurrence is open again. */
  | { readonly type: 'withdraw'; readonly owner: string }
  | {
      readonly type: 'renew';
      readonly owner: string;
      readonly leaseMs: number;
      readonly token: number;
    }
  | {
      readonly type: 'finish';
      readonly run: OpenRun;
      readonly token: number;
      readonly hasSucceeded: boolean;
    }
  /** Takes the lock from one run or, with no `owner`, from all. */
  | { readonly type: 'evict'; readonly owner?: string }
  /** Takes the lock from the runs whose leases have ended. */
  | { readonly type: 'expire' }
  /** Drops an abandoned run that is now in the history. */
  | { readonly type: 'forget'; readonly owner: string }
  | { readonly type: 'set-mode'; readonly mode: TaskState['mode'] }
  /** Notes that a parallel run has moved to a record of its own, or that such runs are gone. */
  | { readonly type: 'move-out'; readonly run: OpenRun }
  | { readonly type: 'close'; readonly numbers: readonly number[] }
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
}

/** What a command came to. Each is true only once the new state is stored. */
export type TaskEvent =
  | { readonly type: 'granted'; readonly run: OpenRun }
  | {
      readonly type: 'skipped';
      readonly reason: SkipReason;
      readonly blocker?: OpenRun | undefined;
    }
  | { readonly type: 'evicted' }
  | { readonly type: 'missed'; readonly span: Span }
  | { readonly type: 'overdue'; readonly dueAt: number };

export interface Transition {
  /** The state that was passed in, if nothing has changed. */
  readonly state: TaskState;
  readonly events: readonly TaskEvent[];
}

export function eventOf<Type extends TaskEvent['type']>(
  { events }: Transition,
  type: Type,
): Extract<TaskEvent, { type: Type }> | undefined {
  return events.find((event): event is Extract<TaskEvent, { type: Type }> => event.type === type);
}
