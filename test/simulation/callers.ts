import type { HistoryRow } from '../../lib/tasks/registry/row-types.js';
import { editSchedules } from '../faults/stored-edits.js';
import type { App } from './app.js';
import type { Deployment } from './deployment.js';
import { LONGEST_DELAY_MS } from './link.js';
import { LOCKS, MANUAL_TASK, RELEASES } from './tasks.js';
import { codeOf } from './work.js';
import { START } from './world.js';

/** A call that has failed or hangs can no longer change the store after this. */
const IN_DOUBT_MS = 10_000 + LONGEST_DELAY_MS;
/** The history keeps 50 runs. */
const RUNS_BETWEEN_LOOKS = 30;

/** The people and programs that use the replicas: they take locks, and run, pause and backfill tasks. */
export class Callers {
  private calls = 0;

  constructor(private readonly deployment: Deployment) {}

  /** Now and then a crowd, so that a line forms. */
  async takeLocks(): Promise<never> {
    const { world } = this.deployment;
    const [crowded, quiet] = LOCKS;
    for (;;) {
      await world.sleep(world.random.between(0, 20_000));
      this.takeLock(quiet, 8000);
      for (let crowd = world.random.between(1, 8); crowd > 0; crowd--) {
        this.takeLock(crowded, 900);
        await world.sleep(world.random.between(0, 400));
      }
    }
  }

  /** Crowds at a key with several slots, and at a rate. */
  async meetLimits(): Promise<never> {
    const { world } = this.deployment;
    for (;;) {
      await world.sleep(world.random.between(0, 40_000));
      for (let crowd = world.random.between(3, 8); crowd > 0; crowd--) {
        this.pickApp()?.runWithinLimit().catch(codeOf);
        this.pickApp()?.runWithinRate().catch(codeOf);
        await world.sleep(world.random.between(0, 150));
      }
    }
  }

  async runByHand(): Promise<never> {
    const { world } = this.deployment;
    const names = [
      MANUAL_TASK,
      ...this.deployment.tasks.filter((task) => task.isRunByHand).map(({ name }) => name),
    ];
    for (let turn = 0; ; turn++) {
      await world.sleep(world.random.between(0, 12_000));
      const key = names[turn % names.length];
      const app = this.pickApp(world.random.pick(['api', 'api', 'production']));
      if (!app) continue;
      this.call(app, { kind: 'run', key, waitMs: 0 }, async () => {
        const { status, reason, error } = await app.registry.run(key);
        return reason ?? (error ? codeOf(error) : status);
      });
    }
  }

  /** Pauses a task or all of them, and resumes, until the time `endAt`. */
  async pause(endAt: number): Promise<void> {
    const { world } = this.deployment;
    for (;;) {
      await world.sleep(world.random.between(0, 150_000));
      if (world.now >= endAt) return;
      const { name } = world.random.pick(this.deployment.tasks);
      const [key, pause, resume] = world.random.pick<[string, Order, Order]>([
        [name, (registry) => registry.pause(name), (registry) => registry.resume(name)],
        [name, (registry) => registry.pause(name), (registry) => registry.resume(name)],
        ['*', (registry) => registry.pauseAll(), (registry) => registry.resumeAll()],
        ['*', (registry) => registry.enterMaintenance(), (registry) => registry.leaveMaintenance()],
      ]);
      world.record({ type: 'pause', key, step: 'pausing' });
      if (await this.order(pause)) world.record({ type: 'pause', key, step: 'paused' });
      await world.sleep(world.random.between(0, 30_000));
      world.record({ type: 'pause', key, step: 'resuming' });
      while (!(await this.order(resume)));
      world.record({ type: 'pause', key, step: 'resumed' });
    }
  }

  /** Asks for ever earlier ranges, all before the simulation began, until the time `endAt`. */
  async backfill(endAt: number): Promise<void> {
    const { world } = this.deployment;
    const tasks = this.deployment.tasks.filter((task) => task.isBackfilled);
    for (let before = START; tasks.length > 0;) {
      await world.sleep(Math.min(world.random.between(0, 90_000), endAt - world.now));
      if (world.now >= endAt) return;
      const { name: key, periodMs } = world.random.pick(tasks);
      const to = before - (before % periodMs) - periodMs;
      const from = (before = to - world.random.between(0, 9) * periodMs);
      const range = { from: new Date(from), to: new Date(to) };
      world.record({ type: 'backfill', key, from, to, step: 'asked' });
      const isAccepted = await this.order((registry) => registry.backfill(key, range));
      if (isAccepted) world.record({ type: 'backfill', key, from, to, step: 'accepted' });
    }
  }

  /** Sets, pauses and deletes stored schedules from any process, until the time `endAt`. */
  async editSchedules(endAt: number): Promise<void> {
    const { world, options } = this.deployment;
    if (!options.storesSchedules) return;
    await editSchedules({
      storeTime: () => world.now,
      between: (lowest, highest) => world.random.between(lowest, highest),
      sleep: (delayMs) => world.sleep(delayMs),
      record: (fact) => world.record(fact),
      isOver: () => world.now >= endAt,
      order: (carryOut) => this.order((_registry, { schedules }) => carryOut(schedules)),
    });
  }

  /** Copies each task's history into the record before its rows age out. Returns a last look. */
  watchHistory(): () => Promise<unknown> {
    const { registry, process } = this.deployment.createOnlooker();
    const seen = new Set<string>();
    const look = async (key: string) => {
      for (const row of await registry.history(key).catch(() => [])) {
        if (row.status === 'succeeded' || row.status === 'running') continue;
        const report = { key, ...reportOf(row) };
        const identity = JSON.stringify(report);
        if (!seen.has(identity)) process.record({ type: 'report', source: 'history', ...report });
        seen.add(identity);
      }
    };
    const changing = Object.entries(RELEASES[0]).map(([name, { periodMs }]) => ({
      name,
      periodMs,
    }));
    const tasks = [...this.deployment.tasks.filter((task) => !task.isOnEveryServer), ...changing];
    for (const { name, periodMs } of tasks) {
      const repeat = () => {
        void look(name);
        process.main.setTimer(repeat, Math.min(periodMs * RUNS_BETWEEN_LOOKS, 60_000));
      };
      repeat();
    }
    return () => Promise.all(tasks.map(({ name }) => look(name)));
  }

  private takeLock(key: string, longestMs: number): void {
    const app = this.pickApp();
    const waitMs = this.deployment.world.random.pick([0, 500, 3000, 10_000]);
    if (!app) return;
    this.call(app, { kind: 'lock', key, waitMs }, async (call) => {
      await app.locks.run(
        key,
        ({ fencingToken: token, signal }) => app.work.take({ key, token, call }, longestMs, signal),
        { wait: `${waitMs}ms` },
      );
      return 'succeeded';
    });
  }

  private call(
    { process }: App,
    request: { kind: 'lock' | 'run'; key: string; waitMs: number },
    make: (call: string) => Promise<string>,
  ): void {
    const call = `call-${++this.calls}`;
    process.record({ type: 'call', call, ...request });
    void make(call)
      .catch(codeOf)
      .then((outcome) => process.record({ type: 'answer', call, outcome }));
  }

  /** Resolves to whether it was carried out. If not, it first waits until it no longer can be. */
  private async order(carryOut: Order): Promise<boolean> {
    const { world } = this.deployment;
    const app = this.pickApp(world.random.pick(['api', 'production']));
    if (!app) return world.sleep(1000).then(() => false);
    const outcome = carryOut(app.registry, app).then(
      () => true,
      () => false,
    );
    if (await Promise.race([outcome, app.process.died.then(() => false)])) return true;
    await world.sleep(IN_DOUBT_MS);
    return false;
  }

  private pickApp(kind?: App['settings']['kind']): App | undefined {
    const { deployment } = this;
    return deployment.world.random.pick(
      deployment.up(kind).filter(({ process }) => process.main.isRunning),
    );
  }
}

type Order = (registry: App['registry'], app: App) => Promise<unknown>;

function reportOf({
  status,
  reason,
  givenUp,
  scheduledAt,
  firstScheduledAt = scheduledAt,
  count = 1,
}: HistoryRow) {
  return {
    what: givenUp ? 'given-up' : (reason ?? status),
    from: Date.parse(firstScheduledAt),
    to: Date.parse(scheduledAt),
    count,
  };
}
