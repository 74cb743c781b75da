import { App, type AppSettings, type Options } from './app.js';
import type { Library } from './library.js';
import { Process } from './process.js';
import { type Release, RELEASES, type SimulatedTask } from './tasks.js';
import type { World } from './world.js';

/** What a story may settle in place of the seed. */
export interface Layout {
  replicas: number;
  hasStaging: boolean;
  distancesMs: number[];
}

/** The processes of one simulation, and the supervisor that replaces those that end. */
export class Deployment {
  /** Every process that there has been, in order of boot. */
  readonly all: App[] = [];
  /** The one-way distances from the store that a process can have. */
  readonly distancesMs: number[];
  readonly options: Options;
  release: Release = RELEASES[0];

  constructor(
    readonly world: World,
    private readonly library: Library,
    readonly tasks: SimulatedTask[],
    options: Partial<Options> = {},
    private readonly layout: Partial<Layout> = {},
  ) {
    this.distancesMs = layout.distancesMs ?? world.random.pick([[1], [1, 5], [1, 5, 25], [1, 50]]);
    this.options = {
      leaseMs: world.random.pick([3000, 10_000, 30_000]),
      maxStallMs: world.random.pick([0, 30_000, 600_000, 600_000]),
      concurrency: world.random.pick([3, 6, Infinity, Infinity, Infinity, Infinity]),
      electsLeader: true,
      ...options,
    };
  }

  /** Boots production, an API process and, in every other simulation, staging. */
  start(): void {
    const { random } = this.world;
    const { replicas = random.between(1, 7), hasStaging = random.chance(0.5) } = this.layout;
    for (let count = 0; count < replicas; count++) this.boot('production');
    this.boot('api');
    if (hasStaging) this.boot('staging');
  }

  up(kind?: AppSettings['kind']): App[] {
    return this.all.filter((app) => app.isUp && app.settings.kind === (kind ?? app.settings.kind));
  }

  boot(kind: AppSettings['kind']): void {
    const { random } = this.world;
    const release = kind === 'staging' ? random.pick(RELEASES) : this.release;
    const app = this.create(this.all.length + 1, kind, release, random.pick(this.distancesMs));
    this.all.push(app);
    app.start();
  }

  /** Boots a successor to a process that is ending. */
  replace({ settings }: App, afterMs: number): void {
    this.world.clock.setTimer(() => this.boot(settings.kind), afterMs);
  }

  /** A process that never joins and meets no fault of its own, like one of the CLI. */
  createOnlooker(): App {
    return this.create(0, 'production', this.release, 1);
  }

  private create(pid: number, kind: AppSettings['kind'], release: Release, distanceMs: number) {
    const { tasks, options } = this;
    const settings = { kind, tasks, release, distanceMs, ...options };
    return new App(this.library, new Process(this.world, pid), settings);
  }
}
