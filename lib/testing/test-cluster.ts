import { setImmediate as nextTurn, setTimeout as realPause } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import type { Runtime } from '../coordination/runtime.js';
import type { SchedulingOptions } from '../nest/options.js';
import { readSettings } from '../nest/settings.js';
import { OPTIONS, RUNTIME, SETTINGS } from '../nest/tokens.js';
import { memoryStore } from '../stores/memory.js';
import type { SchedulingStore } from '../stores/store.js';
import type { Duration } from '../support/duration.js';
import type { SchedulingEventMap } from '../support/event-types.js';
import { checkOptions } from '../support/options.js';
import { FakeClock } from './fake-clock.js';
import { type RecordedRun, type RecordedSkip, Recorder } from './recorder.js';

/** What `Test.createTestingModule()` returns. */
export interface ModuleBuilder<App extends INestApplicationContext> {
  overrideProvider(token: string): {
    useFactory(options: { factory: (...args: never[]) => unknown; inject: unknown[] }): unknown;
  };
  compile(): Promise<App>;
}

/** How many turns to wait eagerly for a run before pausing between looks. */
const EAGER_TURNS = 100;

/** Replicas of an app on one fake clock and one memory store. */
export class TestCluster {
  /** The clock of every replica and of their store. */
  readonly clock: FakeClock;

  private readonly recorder = new Recorder();
  private readonly stores = new Map<string | undefined, SchedulingStore>();
  private readonly replicas: { app: INestApplicationContext; runtime: Runtime }[] = [];

  /** `now` is the fake time to start at. The default is the real time. */
  constructor(options: { now?: Date | string | number } = {}) {
    checkOptions('TestCluster', options, ['now']);
    this.clock = new FakeClock(options.now);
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
    builder.overrideProvider(SETTINGS).useFactory({
      factory: (own: SchedulingOptions = {}) => readSettings({ ...this.fake(own), ...overrides }),
      inject: [{ token: OPTIONS, optional: true }],
    });
    const app = await builder.compile();
    const runtime = app.get<Runtime>(RUNTIME);
    this.recorder.listenTo(runtime.events, this.replicas.length);
    this.replicas.push({ app, runtime });
    return app;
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
    await closing;
  }

  private fake(own: SchedulingOptions): SchedulingOptions {
    const named = Object.keys(own.stores ?? {}).map((name) => [name, this.storeNamed(name)]);
    const stores = Object.fromEntries(named) as Record<string, SchedulingStore>;
    return { ...own, enabled: true, clock: this.clock, store: this.storeNamed(), stores };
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
    return this.replicas.reduce((count, { runtime }) => count + runtime.workload.scheduling, 0);
  }
}

function named<T extends { name: string }>(items: T[], name: string | undefined): T[] {
  return items.filter((item) => name === undefined || item.name === name);
}
