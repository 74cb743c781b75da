import { setImmediate as nextTurn, setTimeout as realPause } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import type { HeartbeatRecord } from '../coordination/membership.js';
import type { Runtime } from '../coordination/runtime.js';
import type { SchedulingOptions } from '../nest/options.js';
import { readSettings, type Settings } from '../nest/settings.js';
import { OPTIONS, RUNTIME, SETTINGS } from '../nest/tokens.js';
import { memoryStore } from '../stores/memory.js';
import type { SchedulingStore } from '../stores/store.js';
import { ScheduleRegistry } from '../tasks/registry/schedule-registry.js';
import type { WrapRun } from '../tasks/run/task-context.js';
import { ignore } from '../support/contain.js';
import { type Duration, SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type { SchedulingEventMap } from '../support/event-types.js';
import { checkOptions } from '../support/options.js';
import type { FakeClock } from './fake-clock.js';
import { type RecordedRun, type RecordedSkip, Recorder } from './recorder.js';
import { ClusterClock, ReplicaClock } from './replica-clock.js';

/** What `Test.createTestingModule()` returns. */
export interface ModuleBuilder<App extends INestApplicationContext> {
  overrideProvider(token: string): {
    useFactory(options: { factory: (...args: never[]) => unknown; inject: unknown[] }): unknown;
  };
  compile(): Promise<App>;
}

interface TestReplica {
  readonly app: INestApplicationContext;
  readonly runtime: Runtime;
  readonly clock: ReplicaClock;
  hasCrashed: boolean;
}

/** How long a replica counts as alive after its last heartbeat in a real store. */
const ALIVE_MS = 15 * SECOND;
/** How many turns to wait eagerly for a run before pausing between looks. */
const EAGER_TURNS = 100;

/** Replicas of an app on one fake clock and one memory store. */
export class TestCluster {
  /** The clock of every replica and of their store. */
  readonly clock: FakeClock;

  private readonly shared: ClusterClock;
  private readonly recorder = new Recorder();
  private readonly stores = new Map<string | undefined, SchedulingStore>();
  private readonly replicas: TestReplica[] = [];

  /** `now` is the fake time to start at. The default is the real time. */
  constructor(options: { now?: Date | string | number } = {}) {
    checkOptions('TestCluster', options, ['now']);
    this.clock = this.shared = new ClusterClock(options.now);
  }

  /** Builds one more replica and starts it. `overrides` replace options that the app gives. */
  async boot<App extends INestApplicationContext>(
    builder: ModuleBuilder<App>,
    overrides?: SchedulingOptions,
  ): Promise<App> {
    const app = await this.compile(builder, overrides);
    await app.init();
    await this.settle(false);
    return app;
  }

  /** Builds a replica without starting it, for a test that calls `createNestApplication()`. */
  async compile<App extends INestApplicationContext>(
    builder: ModuleBuilder<App>,
    overrides?: SchedulingOptions,
  ): Promise<App> {
    const clock = new ReplicaClock(this.shared);
    builder.overrideProvider(SETTINGS).useFactory({
      factory: (own: SchedulingOptions = {}) => this.settingsOf(own, overrides, clock),
      inject: [{ token: OPTIONS, optional: true }],
    });
    const app = await builder.compile();
    const runtime = app.get<Runtime>(RUNTIME);
    const replica = { app, runtime, clock, hasCrashed: false };
    this.recorder.listenTo(runtime.events, this.replicas.length, () => !replica.hasCrashed);
    this.replicas.push(replica);
    return app;
  }

  /**
   * Stops a replica as `kill -9` would: it writes nothing more, and its runs never wake from
   * `clock.sleep()`. The others find out as the time moves on. `close()` still closes its modules.
   */
  crash(app: INestApplicationContext): void {
    const runtime = app.get<Runtime>(RUNTIME);
    const replica = this.replicas.find((each) => each.runtime === runtime);
    if (!replica) {
      throw new SchedulingError('INVALID_OPTION', 'crash() takes an app that this cluster booted.');
    }
    replica.hasCrashed = replica.clock.isStopped = true;
    // Closing its modules takes timers.
    runtime.workload.stopping.addEventListener('abort', () => (replica.clock.isStopped = false));
    const reason = new SchedulingError('LOCK_LOST', 'This replica has crashed.');
    for (const { session, locks } of runtime.allBackends()) {
      session.close().catch(ignore);
      // Nothing can kill a leader's method, so it is asked to stop.
      for (const lock of locks.allHeld()) lock.abort(reason);
    }
    this.clock.setTimer(() => void this.expireHeartbeats(runtime), ALIVE_MS);
  }

  /**
   * Moves the time on, runs what falls due on the way, and awaits each run unless it is in
   * `clock.sleep()`. Pass `awaitRuns: false` if a run waits for the test, or for its signal.
   */
  advance(duration: Duration, { awaitRuns = true } = {}): Promise<void> {
    return this.clock.advance(duration, () => this.settle(awaitRuns));
  }

  /** The runs so far, of one task or of all, in order of start. */
  runs(name?: string): RecordedRun[] {
    return named([...this.recorder.runs.values()], name);
  }

  /** The skips so far. Losing a claim to another replica is not one. */
  skips(name?: string): RecordedSkip[] {
    return named(this.recorder.skips, name);
  }

  /** The reports of missed occurrences so far. */
  missed(name?: string): SchedulingEventMap['TaskMissed'][] {
    return named(this.recorder.missed, name);
  }

  /** Closes every replica, moving the time on for as long as runs are under way. */
  async close(): Promise<void> {
    let isClosed = false;
    const closing = Promise.all(this.replicas.map(({ app }) => app.close()));
    void Promise.allSettled([closing]).then(() => (isClosed = true));
    for (await nextTurn(); !isClosed; await realPause(1)) {
      await this.advance('1s', { awaitRuns: false });
    }
    // Each storage that is left enabled slows every later promise of the process.
    this.shared.ofCaller.disable();
    await closing;
  }

  private settingsOf(
    own: SchedulingOptions,
    overrides: SchedulingOptions | undefined,
    clock: ReplicaClock,
  ): Settings {
    const named = Object.keys(own.stores ?? {}).map((name) => [name, this.storeNamed(name)]);
    const stores = Object.fromEntries(named) as Record<string, SchedulingStore>;
    const fakes = { enabled: true, clock, store: this.storeNamed(), stores };
    const settings = readSettings({ ...own, ...fakes, ...overrides });
    const onItsClock: WrapRun = (_context, run) => this.shared.ofCaller.run(clock, run);
    return { ...settings, wrappers: [onItsClock, ...settings.wrappers] };
  }

  // Replicas on a memory store send few heartbeats, since outside a test none of them can die alone.
  private async expireHeartbeats(crashed: Runtime): Promise<void> {
    const key = crashed.key('replica', crashed.owners.processId);
    for (const store of this.stores.values()) {
      const [text] = (await store.read([key])).values;
      const heartbeat = text && { ...(JSON.parse(text) as HeartbeatRecord), until: 0 };
      if (heartbeat) await store.write(key, JSON.stringify(heartbeat), ALIVE_MS);
    }
    for (const { app } of this.liveReplicas()) app.get(ScheduleRegistry).replicas().catch(ignore);
  }

  private liveReplicas(): TestReplica[] {
    return this.replicas.filter(({ hasCrashed }) => !hasCrashed);
  }

  private storeNamed(name?: string): SchedulingStore {
    if (!this.stores.has(name)) this.stores.set(name, memoryStore({ clock: this.clock }));
    return this.stores.get(name)!;
  }

  private async settle(awaitRuns: boolean): Promise<void> {
    await nextTurn();
    for (let turn = 0; this.busyCount() > this.clock.sleepers; turn++) {
      if (turn < EAGER_TURNS) await nextTurn();
      else if (awaitRuns) await realPause(1);
      else return;
    }
  }

  private busyCount(): number {
    return this.liveReplicas().reduce(
      (count, { runtime, clock }) => count + runtime.workload.scheduling - clock.sleepers,
      0,
    );
  }
}

function named<T extends { name: string }>(items: T[], name: string | undefined): T[] {
  return items.filter((item) => name === undefined || item.name === name);
}
