import type { Lock } from '../../lib/coordination/held-lock.js';
import type { LockService } from '../../lib/coordination/lock-service.js';
import type { Runtime } from '../../lib/coordination/runtime.js';
import type { Schedule } from '../../lib/tasks/definition/schedule.js';
import type { ScheduleRegistry } from '../../lib/tasks/registry/schedule-registry.js';
import type { TaskContext } from '../../lib/tasks/run/task-context.js';
import type { Scheduler } from '../../lib/tasks/scheduler.js';
import type { StoredSchedules } from '../../lib/tasks/stored/stored-schedules.js';
import { LEADER } from '../faults/checker/leaders.js';
import { LIMITS } from '../faults/checker/limits.js';
import { watchReports } from '../faults/reports.js';
import type { Library } from './library.js';
import { Link } from './link.js';
import type { Process } from './process.js';
import { SimulatedStallThread } from './stall-thread.js';
import { handlerDrafts } from './stored.js';
import { configure, MANUAL_TASK, type Release, type SimulatedTask, TASKS } from './tasks.js';
import type { Thread } from './thread.js';
import { codeOf, type Start, Work } from './work.js';

/** The options of the library that a seed decides. Every process has the same. */
export interface Options {
  leaseMs: number;
  maxStallMs: number;
  concurrency: number;
  /** Whether replicas have handlers, whose stored schedules are edited throughout. */
  storesSchedules?: boolean;
  /** Whether the production replicas elect a leader. */
  electsLeader: boolean;
}

export interface AppSettings extends Options {
  /** An `api` process has no tasks and its timers off. */
  kind: 'production' | 'staging' | 'api';
  tasks: SimulatedTask[];
  release: Release;
  distanceMs: number;
}

const ID_LENGTH = 12;
const ON_EVERY_SERVER = TASKS.filter((task) => task.isOnEveryServer).map(({ name }) => name);

/** The errors that faults are expected to cause. Any other that the library reports is a crash. */
const EXPECTED_ERRORS = [
  'RUN_ABANDONED',
  'LOCK_LOST',
  'STORE_DATA_LOST',
  'NAMESPACE_CONFLICT',
  'SHUTTING_DOWN',
  'UNHANDLED_SCHEDULE',
];

/** The library in one simulated process, put together as its Nest module does. */
export class App {
  readonly work: Work;
  readonly registry: ScheduleRegistry;
  readonly locks: LockService;
  readonly schedules: StoredSchedules;
  isStopping = false;
  /** The ids of the runs by hand that are about to start, which their context does not tell. */
  private readonly runsByHand = new Set<string>();
  private readonly runtime: Runtime;
  private readonly scheduler: Scheduler;

  constructor(
    private readonly library: Library,
    readonly process: Process,
    readonly settings: AppSettings,
  ) {
    const { world, pid } = process;
    const line = (text: string) => world.trace?.(world.now, pid, `logs ${text}`);
    const log = { log: line, warn: line, error: line };
    const linkOf = (thread: Thread) =>
      new Link(thread, settings.distanceMs, (key) => this.guardedBy(key));
    const openStore = async () => linkOf(process.worker);
    this.work = new Work(process);
    library.setNextId(String(pid).padEnd(ID_LENGTH, '_'));
    this.runtime = new library.Runtime({
      store: linkOf(process.main),
      stores: {},
      namespace: 'app',
      leaseMs: settings.leaseMs,
      maxStallMs: settings.maxStallMs,
      stallThread: () =>
        new SimulatedStallThread(library, { clock: process.worker, log, openStore }),
      shutdownTimeoutMs: 5000,
      clock: process.main,
      log,
      onError: (error) => this.expect(error),
    });
    const profile = { environment: this.environment, isNamespaceExplicit: false, entry: 'main.js' };
    const host = { mail: undefined, commandEntry: undefined, runsSchedule: true, findQueue: null! };
    this.scheduler = new library.Scheduler(
      this.runtime,
      { timezone: 'UTC', wrappers: [], concurrency: settings.concurrency, profile },
      host,
    );
    this.registry = new library.ScheduleRegistry(this.scheduler);
    this.locks = new library.LockService(this.runtime);
    if (settings.kind !== 'api') this.registry.add((schedule) => this.define(schedule));
    this.schedules = new library.StoredSchedules(this.scheduler);
    if (settings.storesSchedules && settings.kind === 'production') {
      this.scheduler.add(handlerDrafts(library, this.work));
    }
    this.recordEvents();
  }

  get isUp(): boolean {
    return !this.isStopping && !this.process.isDead;
  }

  start(): void {
    const { kind, release } = this.settings;
    const role = kind === 'api' ? 'observer' : 'scheduler';
    const schedules = kind === 'api' ? undefined : release;
    this.process.record({ type: 'boot', role, environment: this.environment, schedules });
    void this.scheduler.join(role);
    if (kind !== 'production' || !this.settings.electsLeader) return;
    const lead = (lock: Lock) => this.work.lead(lock);
    void new this.library.Candidate(this.runtime, {
      name: LEADER,
      lead,
      mayLead: () => true,
    }).run();
  }

  /** Shuts down as on SIGTERM, which a stalled process sees only afterwards. */
  stop(): void {
    const { process } = this;
    if (!this.isUp) return;
    this.isStopping = true;
    process.record({ type: 'exit', of: process.pid, isGraceful: true });
    process.main.run('timer', () => void this.runtime.close().then(() => process.kill()));
  }

  runWithinLimit(): Promise<void> {
    const start = { key: 'limited', mayOverlap: true };
    const options = { limit: LIMITS.atOnce, wait: '3s' };
    return this.locks.run(start.key, ({ signal }) => this.work.take(start, 1500, signal), options);
  }

  /** As a method under `@RateLimited` does. */
  async runWithinRate(): Promise<void> {
    const { runtime } = this;
    const limit = runtime.backend().locks.rate(runtime.key('rate', 'rated'), LIMITS.perMs);
    const demand = { limit, size: LIMITS.starts, terms: runtime.leaseTerms('rated') };
    const permit = await limit.enter(demand, { waitMs: 3000 });
    if (!permit) return;
    permit.start!();
    await this.work.take({ key: 'rated', mayOverlap: true }, 0, new AbortController().signal);
  }

  private get environment(): string {
    return this.settings.kind === 'staging' ? 'staging' : 'production';
  }

  private define(schedule: Schedule): void {
    for (const task of this.settings.tasks) this.defineTask(schedule, task);
    for (const [name, { cron, zone }] of Object.entries(this.settings.release)) {
      const run = (context: TaskContext) =>
        this.work.take(this.startOf(context), 100, context.signal);
      schedule.call(name, run).cron(cron).timezone(zone);
    }
    schedule
      .call(MANUAL_TASK, ({ name, fencingToken, signal }) =>
        this.work.take({ key: name, token: fencingToken, isByHand: true }, 3000, signal),
      )
      .yearly();
  }

  private defineTask(schedule: Schedule, task: SimulatedTask): void {
    const { name, longestMs, mayOverlap, allows } = task;
    const builder = schedule.call(name, (context) => {
      const start = this.startOf(context);
      if (this.runsByHand.delete(context.runId)) {
        Object.assign(start, { scheduledAt: undefined, isByHand: true });
      }
      if (mayOverlap) Object.assign(start, { mayOverlap, token: undefined });
      if (task.maxResumes) return this.work.takeInSteps(start, longestMs, context);
      return this.work.take(start, longestMs, context.signal);
    });
    configure(builder, task);
    if (allows) builder.when(({ scheduledAt }) => allows(this.process.pid, +scheduledAt));
  }

  private startOf({ name, fencingToken: token, scheduledAt }: TaskContext): Start {
    const lateMs = this.process.world.now - +scheduledAt;
    return { key: this.keyOf(name), token, scheduledAt: +scheduledAt, lateMs };
  }

  private keyOf(name: string, pid = this.process.pid): string {
    return ON_EVERY_SERVER.includes(name) ? `${name}@${pid}` : name;
  }

  /** The task or lock that a key of the store holds the lock of, if any. */
  private guardedBy(storeKey: string): string | undefined {
    const [, , kind, name] = storeKey.split(':');
    if (kind === 'server') return this.keyOf(name.slice(ID_LENGTH + 1), parseInt(name));
    if (kind === 'parallel') return storeKey.split(':').at(-1);
    return ['task', 'lock', 'leader', 'stored'].includes(kind) ? name : undefined;
  }

  private recordEvents(): void {
    const { events } = this.runtime;
    events.on('TaskStarted', ({ name, runId, trigger }) => {
      if (trigger === 'manual' && name !== MANUAL_TASK) this.runsByHand.add(runId);
    });
    watchReports(events, (report, runId) => {
      const { key, what } = report;
      // A run by hand that is skipped tells nothing of an occurrence at the same instant.
      const isSkip = !['missed', 'failed', 'abandoned'].includes(what);
      if (isSkip && TASKS.some((task) => task.name === key && task.isRunByHand)) return;
      this.process.record({ ...report, key: this.keyOf(key, runId ? parseInt(runId) : undefined) });
    });
  }

  private expect(error: unknown): void {
    if (EXPECTED_ERRORS.includes(codeOf(error))) return;
    this.process.record({ type: 'crash', cause: String((error as Error).stack), log: 'onError' });
  }
}
