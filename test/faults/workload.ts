import type * as checker from './checker/plan.js';

export const LEASE_MS = 2000;
export const REPLICAS = 4;
/** The exit code of a replica that asks to be started again, because BullMQ could not connect. */
export const TRY_AGAIN = 75;

export interface TaskPlan extends checker.TaskPlan {
  /** A run lasts a random time up to this. */
  longestMs: number;
  isBackfilled?: boolean;
}

export interface Workload extends checker.Workload {
  tasks: TaskPlan[];
}

/** What a replica process is started with. */
export interface ReplicaSettings {
  directory: string;
  store: 'redis' | 'postgres';
  url: string;
  workload: Workload;
}

export const MANUAL_TASK = 'by-hand';

export const JOBS = [
  'unique',
  'unique-via',
  'debounced',
  'debounced-via',
  'exclusive',
  'exclusive-via',
  'ordered',
  'ordered-and-limited',
  'limited',
  'rated',
];

const QUICK = { periodMs: 500, longestMs: 0 };
const SHAPES = {
  quick: QUICK,
  busy: { periodMs: 500, longestMs: 300 },
  'quick-odd': { ...QUICK, periodMs: 430 },
  'outlasts-period': { periodMs: 500, longestMs: 1200 },
  brief: { periodMs: 370, longestMs: 40 },
  'catches-up': { periodMs: 1000, longestMs: 40, catchesUp: true },
  'quick-even': { ...QUICK, periodMs: 400 },
  'outlasts-lease': { periodMs: 1000, longestMs: 2 * LEASE_MS },
  resumable: { periodMs: 2000, longestMs: 3000, maxResumes: 3 },
  'resumable-once': { periodMs: 3000, longestMs: 6000, maxResumes: 1, leaseMs: 1.5 * LEASE_MS },
  queues: { periodMs: 1000, longestMs: 2000, whenOverlapping: 'queue' },
  replaces: { periodMs: 1500, longestMs: 4000, whenOverlapping: 'replace' },
  backfilled: { periodMs: 1000, longestMs: 200, isBackfilled: true },
} satisfies Record<string, Omit<TaskPlan, 'name'>>;

/** The default of the `maxStall` option. */
const MAX_STALL_MS = 600_000;
/** What a store call may take on a busy machine. */
export const ROUND_TRIP_MS = 300;

/** `copies` tasks of each shape. A cap leaves the cluster little more room than they need on average. */
export function workloadOf(copies: number, isCapped = false): Workload {
  const tasks = Object.entries(SHAPES).flatMap(([shape, plan]) =>
    Array.from({ length: copies }, (_, copy) => ({ name: `${shape}-${copy}`, ...plan })),
  );
  return {
    tasks,
    locks: ['lock-a', 'lock-b', MANUAL_TASK],
    leaseMs: LEASE_MS,
    maxStallMs: MAX_STALL_MS,
    roundTripMs: ROUND_TRIP_MS,
    concurrency: isCapped ? Math.ceil(1.5 * copies) : undefined,
  };
}

export function occurrencesPerSecond({ tasks }: Workload) {
  return tasks.reduce((sum, { periodMs }) => sum + 1000 / periodMs, 0);
}
