import { performance } from 'node:perf_hooks';
import { isDeepStrictEqual } from 'node:util';
import { Worker } from 'node:worker_threads';
import { type Recipe, recipeOf } from '../../stores/recipe.js';
import type { SchedulingStore } from '../../stores/store.js';
import { type Clock, keepsRealTime } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';
import type { Log } from '../../support/log.js';
import { messageOf } from '../../support/text.js';
import type { StallThread } from './keeper.js';
import { locatePackages } from './packages.js';
import type { WatchOrder } from './stall-watch.js';
import type { ThreadData, ThreadMessage } from './thread-messages.js';
import { threadProgram } from './thread-program.js';

interface Setup extends Pick<ThreadData, 'packages'> {
  readonly obstacle?: string;
}

const SCRIPT = `
  const { packages } = require('node:worker_threads').workerData;
  ((require) => { ${threadProgram}\n })((name) => require(packages[name] ?? name));`;

// Copied while the library loads, because fake timers replace it.
const { timeOrigin } = performance;

/** The stall thread of one store. It starts with the first lock, and never keeps a process alive. */
export class WorkerThread implements StallThread {
  private knownSetup: Setup | undefined;
  private worker: Worker | undefined;
  private recipe: Recipe | undefined;
  private hasEnded = false;

  constructor(
    private readonly store: SchedulingStore,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  get obstacle(): string | undefined {
    return this.setup.obstacle;
  }

  get isUsable(): boolean {
    return this.obstacle === undefined && !this.hasEnded && keepsRealTime(this.clock);
  }

  watch(order: WatchOrder): void {
    try {
      (this.worker ??= outsideContext(() => this.start())).postMessage({
        order,
      } satisfies ThreadMessage);
    } catch (error) {
      this.fail(error);
    }
  }

  updateCredentials(): void {
    try {
      const recipe = recipeOf(this.store);
      if (isDeepStrictEqual(recipe, this.recipe)) return;
      this.recipe = recipe;
      this.worker?.postMessage({ recipe } satisfies ThreadMessage);
    } catch (error) {
      this.fail(error);
    }
  }

  stop(): void {
    this.hasEnded = true;
    void this.worker?.terminate();
  }

  // Finding the packages takes milliseconds, which a command that takes no lock should not pay.
  private get setup(): Setup {
    return (this.knownSetup ??= setupFor(this.store));
  }

  private start(): Worker {
    const { setup, store, log } = this;
    this.recipe = recipeOf(store);
    const workerData: ThreadData = { recipe: this.recipe, packages: setup.packages, timeOrigin };
    // What the app preloads, such as a tracer, would load again, and can wait for the main thread.
    // Yarn's Plug'n'Play cannot find a package without it, though.
    const env = { ...process.env, ...(!process.versions.pnp && { NODE_OPTIONS: '' }) };
    const worker = new Worker(SCRIPT, { eval: true, execArgv: [], env, workerData })
      .on('message', (warning: string) => log.warn(warning))
      .on('error', (error) => this.fail(error));
    worker.unref();
    return worker;
  }

  private fail(error: unknown): void {
    this.hasEnded = true;
    this.log.warn(
      `From now on a blocked event loop loses its locks in the ${this.store.name} store, because ` +
        `the thread that keeps them failed: ${messageOf(error)}`,
    );
  }
}

function setupFor(store: SchedulingStore): Setup {
  try {
    const packages = locatePackages(recipeOf(store));
    if (process.permission?.has('worker') !== false) return { packages };
    return { packages, obstacle: 'Node was started without --allow-worker' };
  } catch (error) {
    return { packages: {}, obstacle: messageOf(error) };
  }
}
