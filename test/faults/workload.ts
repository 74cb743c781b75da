export const LEASE_MS = 2000;
export const REPLICAS = 4;
/** The exit code of a replica that asks to be started again, because BullMQ could not connect. */
export const TRY_AGAIN = 75;

export interface TaskPlan {
  name: string;
  periodMs: number;
  /** A run lasts a random time up to this. */
  longestMs: number;
  catchesUp?: boolean;
}

/** What the replicas are expected to keep doing. */
export interface Workload {
  tasks: TaskPlan[];
  /** Keys of `LockService`, and the task that is only run by hand. */
  locks: string[];
}

/** What a replica process is started with. */
export interface ReplicaSettings {
  directory: string;
  store: 'redis' | 'postgres';
  url: string;
  workload: Workload;
  /** Options of the module, in place of the suite's own. */
  options?: { lease: string; shutdownTimeout: string };
}

export const MANUAL_TASK = 'by-hand';

export const JOBS = [
  'unique',
  'unique-via',
  'debounced',
  'debounced-via',
  'exclusive',
  'exclusive-via',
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
};

/** `copies` tasks of each shape. */
export function workloadOf(copies: number): Workload {
  const tasks = Object.entries(SHAPES).flatMap(([shape, plan]) =>
    Array.from({ length: copies }, (_, copy) => ({ name: `${shape}-${copy}`, ...plan })),
  );
  return { tasks, locks: ['lock-a', 'lock-b', MANUAL_TASK] };
}

export function occurrencesPerSecond({ tasks }: Workload) {
  return tasks.reduce((sum, { periodMs }) => sum + 1000 / periodMs, 0);
}
