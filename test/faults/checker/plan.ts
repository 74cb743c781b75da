/** What the checker must know of a task whose schedule is the same on every replica. */
export interface TaskPlan {
  name: string;
  periodMs: number;
  catchesUp?: boolean;
  mayOverlap?: boolean;
  jitterMs?: number;
  /** From `lease()`. */
  leaseMs?: number;
  /** The `max` of `resumable()`. */
  maxResumes?: number;
  whenOverlapping?: 'queue' | 'replace';
  /** What the task's filter says on the process with that pid. */
  allows?(pid: number, scheduledAt: number): boolean;
  /** Under `onEveryServer()` each process has a plan of its own, named `task@pid`. */
  onlyOn?: number;
}

/** What the replicas are expected to keep doing. */
export interface Workload {
  tasks: TaskPlan[];
  /** Other keys that must be held again after the last fault. */
  locks: string[];
  /** The `lease` option. */
  leaseMs?: number;
  /** The `maxStall` option. */
  maxStallMs?: number;
  /** The `concurrency` option. */
  concurrency?: number;
  /** How long a job may be held up between its rate's answer and its first line. */
  startDelayMs?: number;
  /** The longest that a store call of a process that is well can take. */
  roundTripMs?: number;
  /** How far a process's idea of the store's time can lag: as long as a reply takes to reach it. */
  clockLagMs?: number;
}
