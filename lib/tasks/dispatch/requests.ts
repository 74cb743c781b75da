import type { KeyMaker } from '../../coordination/keys.js';
import type { Versioned } from '../../coordination/record-format.js';
import type { StoreSession } from '../../coordination/store-session.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import { sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { HOUR, MINUTE, SECOND } from '../../support/duration.js';
import { cleanStart } from '../../support/clean-text.js';
import { isOutage, SchedulingError, shuttingDown } from '../../support/errors.js';
import type { SkipReason, TaskSubject } from '../../support/event-types.js';
import { messageOf } from '../../support/text.js';
import type { Cluster } from '../cluster.js';
import { isProductions } from '../disagreements/production.js';
import { historyRows } from '../registry/history-rows.js';
import type { HistoryRow } from '../registry/row-types.js';
import { reportSkip } from '../reports.js';
import { runByHand } from '../run/attempt.js';
import type { RunResult } from '../run/task-context.js';
import type { LocalTask, Task } from '../task.js';

/** The requests that may still be waiting. Every heartbeat reads it. */
interface ListRecord extends Versioned<1> {
  readonly requests: readonly {
    readonly id: string;
    readonly task: string;
    /** For a stored schedule, its id. `task` is then its handler. */
    readonly schedule?: string | undefined;
    readonly until: number;
  }[];
}

/** One request to run a task by hand, from a process that does not have its code. */
interface RequestRecord extends Versioned<1> {
  readonly status: 'waiting' | 'withdrawn' | 'taken' | 'running' | 'ended';
  /** When it got that status. */
  readonly since: number;
  /** The replica that took it. */
  readonly takenBy?: string;
  readonly runId?: string;
  readonly result?: {
    readonly status: RunResult['status'];
    readonly reason?: SkipReason | undefined;
    readonly error?: string | undefined;
  };
}

/** Two heartbeats and a little more. */
const WAIT_MS = 10 * SECOND;
const POLL_MS = { least: 50, most: SECOND };
const LONGEST_ERROR = 2000;

const listKind: RecordKind<ListRecord> = { version: 1, ttlMs: () => WAIT_MS };
const requestKind: RecordKind<RequestRecord> = {
  version: 1,
  ttlMs: ({ status }) => (status === 'ended' ? HOUR : 10 * MINUTE),
};

export function requestList(session: StoreSession, key: KeyMaker): StoredRecord<ListRecord> {
  return new StoredRecord(session, key('requests', 'all'), listKind);
}

/** Runs by hand across processes: an API server asks, and the first replica with the code answers. */
export class Requests {
  private seen = new Set<string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly record: StoredRecord<ListRecord>,
    /** The task that is meant, if this replica is to answer for it. */
    private readonly taskOf: (subject: TaskSubject) => LocalTask | undefined,
  ) {}

  /** Has another replica run the task, and resolves to how that ended. */
  async ask(task: Task, onStart: () => void = ignore): Promise<RunResult> {
    const { cluster } = this;
    const askedAt = Math.floor(cluster.session.now());
    if (isProductions(cluster, { task: task.name })) {
      return reportSkip(task, askedAt, 'environment');
    }
    const id = cluster.runtime.owners.next();
    const request = this.requestOf(id);
    try {
      await request.change((_absent, now) => ({ v: 1, status: 'waiting', since: Math.floor(now) }));
      await this.list(id, task.subject);
    } catch (error) {
      if (!isOutage(error)) throw error;
      void cluster.pendingWrites.send(() => request.change(withdrawn));
      return { ...reportSkip(task, askedAt, 'store-unavailable'), error };
    }
    return (
      (await this.awaitResult(task, request, onStart)) ?? reportSkip(task, askedAt, 'no-replica')
    );
  }

  /** Takes up the requests in the list that was just read, for tasks that this replica can run. */
  serve(): void {
    const { seen, cluster, record } = this;
    const open = record.value?.requests.filter(({ until }) => until > record.answeredAt) ?? [];
    if (open.length === 0 || cluster.runtime.workload.isStopping) return;
    this.seen = new Set(open.map(({ id }) => id));
    for (const { id, task: name, schedule } of open.filter(({ id }) => !seen.has(id))) {
      const task = this.taskOf({ name, id: schedule });
      if (!task) continue;
      void cluster.runtime.workload.track(this.answer(task, id).catch(ignore), { kind: 'task' });
    }
  }

  private async list(id: string, { name: task, id: schedule }: TaskSubject): Promise<void> {
    await this.record.change((list, now) => {
      const others = list?.requests.filter(({ until }) => until > now) ?? [];
      return {
        ...list,
        v: 1,
        requests: [...others, { id, task, schedule, until: Math.floor(now) + WAIT_MS }],
      };
    });
    this.cluster.replica.tellNeighbours();
  }

  private async answer(task: LocalTask, id: string): Promise<void> {
    const request = this.requestOf(id);
    if (!(await this.take(request, id))) return;
    const tell = (changes: Partial<RequestRecord>): Promise<void> =>
      this.cluster.pendingWrites.send(() =>
        request.change((stored, now) =>
          stored?.status === 'ended' ? undefined : moved(stored, now, changes),
        ),
      );
    const { status, reason, error } = await runByHand(task, (runId) => {
      void tell({ status: 'running', runId });
    }).catch((failure: unknown): RunResult => ({ status: 'failed', error: failure }));
    const message = error === undefined ? undefined : cleanStart(messageOf(error), LONGEST_ERROR);
    await tell({ status: 'ended', result: { status, reason, error: message } });
  }

  /** If the store fails, the next heartbeat tries again, since the request may be ours by now. */
  private async take(request: StoredRecord<RequestRecord>, id: string): Promise<boolean> {
    const taken = { status: 'taken', takenBy: this.cluster.replica.id } as const;
    try {
      return await request.update((stored, now) => {
        const isOurs = stored?.status === 'taken' && stored.takenBy === taken.takenBy;
        const isOpen = (isOurs || stored?.status === 'waiting') && now < stored.since + WAIT_MS;
        return { next: isOpen ? moved(stored, now, taken) : undefined, result: isOpen };
      });
    } catch (error) {
      this.seen.delete(id);
      throw error;
    }
  }

  /** Resolves to nothing if no replica took the request. */
  private async awaitResult(
    task: Task,
    request: StoredRecord<RequestRecord>,
    onStart: () => void,
  ): Promise<RunResult | undefined> {
    const { clock, workload, settings } = this.cluster.runtime;
    let known = request.value!;
    let aliveAt = clock.monotonic();
    for (let pauseMs = POLL_MS.least; ; pauseMs = Math.min(pauseMs * 1.5, POLL_MS.most)) {
      await sleep(clock, pauseMs, workload.stopping);
      if (workload.isStopping) throw shuttingDown();
      const isLate = clock.monotonic() - aliveAt > WAIT_MS;
      if (known.status === 'waiting' && isLate) await request.change(withdrawn).catch(ignore);
      const stored = (await request.read().catch(ignore)) ?? known;
      if (stored.status === 'withdrawn') return undefined;
      if (stored.result) return resultOf(stored.result);
      if (stored.status === 'running' && known.status !== 'running') onStart();
      const run = isLate ? await findRun(task, stored.runId) : undefined;
      // The replica that resumes a run knows nothing of the request, so no result would come.
      if (run?.status === 'interrupted' || run?.resumed) return { status: 'interrupted' };
      if (stored.status !== known.status || run?.status === 'running') aliveAt = clock.monotonic();
      if (clock.monotonic() - aliveAt > WAIT_MS + settings.leaseMs) return lostTouchWith(task);
      known = stored;
    }
  }

  private requestOf(id: string): StoredRecord<RequestRecord> {
    const { session, runtime } = this.cluster;
    return new StoredRecord(session, runtime.key('request', id), requestKind);
  }
}

/** A process with its timers off answers only if no scheduler has the task. */
export function mayAnswer({ name, assignment, cluster }: LocalTask): boolean {
  const peers = cluster.peers().filter(({ declarations }) => declarations.has(name));
  const isLeftToOthers = assignment.role === 'idle' && assignment.isRun;
  if (assignment.role === 'standing-back' || isLeftToOthers) return false;
  const schedules = ({ profile }: { profile: Cluster['profile'] }): boolean =>
    profile.role === 'scheduler';
  return schedules(cluster) || !peers.some(schedules);
}

function moved(
  stored: RequestRecord | undefined,
  now: number,
  changes: Partial<RequestRecord>,
): RequestRecord {
  return { status: 'taken', ...stored, v: 1, since: Math.floor(now), ...changes };
}

function withdrawn(stored: RequestRecord | undefined, now: number): RequestRecord | undefined {
  const isOpen = (stored?.status ?? 'waiting') === 'waiting';
  return isOpen ? moved(stored, now, { status: 'withdrawn' }) : undefined;
}

async function findRun(task: Task, runId: string | undefined): Promise<HistoryRow | undefined> {
  const rows = runId === undefined ? [] : await historyRows(task).catch(() => []);
  return rows.find((row) => row.runId === runId);
}

function resultOf({ status, reason, error }: NonNullable<RequestRecord['result']>): RunResult {
  return {
    status,
    ...(reason && { reason }),
    ...(error !== undefined && { error: new Error(error) }),
  };
}

function lostTouchWith({ title }: Task): RunResult {
  const message =
    `No result has come from the replica that was asked to run "${title}". It has died, or the ` +
    `store is unavailable. The task's history tells whether it started.`;
  return { status: 'failed', error: new SchedulingError('RUN_ABANDONED', message) };
}
