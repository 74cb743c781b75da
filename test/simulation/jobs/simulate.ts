import { setImmediate as nextTurn } from 'node:timers/promises';
import { isParkingDelay } from '../../../lib/jobs/lines/parked.js';
import { ofType } from '../../faults/history.js';
import { inflictFaults } from '../faults.js';
import { LINK_FAULTS } from '../link.js';
import { Process } from '../process.js';
import { World } from '../world.js';
import { JobsApp, type Settings } from './app.js';
import { Broker } from './broker.js';
import { Judge } from './judge.js';

const FAULTS = [...LINK_FAULTS, 'kill', 'restart', 'stall', 'blocked-loop', 'outage'];
const FAULTS_MS = 90_000;
const LONGEST_CALM_MS = 600_000;
/** A store that loses its data forgets its lines, locks and starts. */
const CHECKS_WITHOUT_DATA = [
  'no job was lost or stranded',
  'waiting used no attempt',
  'no process crashed',
];

/** The workers of one simulation, and the supervisor that replaces those that end. */
class Workers {
  private readonly all: JobsApp[] = [];
  private readonly distancesMs: number[];

  constructor(
    readonly world: World,
    private readonly settings: Settings,
  ) {
    this.distancesMs = world.random.pick([[1], [1, 5], [1, 25]]);
  }

  up(): JobsApp[] {
    return this.all.filter((app) => app.isUp);
  }

  boot(): void {
    const { world } = this;
    const process = new Process(world, this.all.length + 1);
    const app = new JobsApp(process, this.settings, world.random.pick(this.distancesMs));
    this.all.push(app);
    app.startWorker(world.random.pick([1, 4, 12]));
  }

  replace(_app: JobsApp, afterMs: number): void {
    this.world.clock.setTimer(() => this.boot(), afterMs);
  }
}

/** Runs and judges the simulation of a queue that `seed` decides. */
export async function simulateJobs(
  library: Settings['library'],
  seed: number,
  trace?: World['trace'],
) {
  const world = new World(seed, trace);
  const { random } = world;
  const broker = new Broker(world);
  const judge = new Judge(world, broker);
  const settings = {
    ...{ library, broker, judge },
    leaseMs: random.pick([3000, 10_000, 30_000]),
    maxStallMs: random.pick([0, 600_000]),
    hasLimits: random.chance(0.5),
  };
  const faults = ['kill', ...FAULTS.filter(() => random.chance(0.6))];
  if (random.chance(0.2)) faults.push('data-loss');
  const crashes = judge.violations['no process crashed'];
  const noteCrash = (error: unknown) => crashes.push(String((error as Error).stack));

  process.on('unhandledRejection', noteCrash);
  let isOver = false;
  const playing = play(new Workers(world, settings), settings, faults).finally(
    () => (isOver = true),
  );
  while (!isOver) await world.advance(1000);
  await playing;
  await nextTurn();
  process.off('unhandledRejection', noteCrash);

  judge.checkEnd();
  const applies = ([name]) => !faults.includes('data-loss') || CHECKS_WITHOUT_DATA.includes(name);
  return {
    violations: Object.fromEntries(Object.entries(judge.violations).filter(applies)),
    figures: {
      jobs: broker.jobs.size,
      'starts of handlers': judge.starts,
      faults: ofType(world.history, 'fault').length,
    },
  };
}

async function play(workers: Workers, settings: Settings, faults: string[]): Promise<void> {
  const { world } = workers;
  const { judge, broker, hasLimits } = settings;
  for (let count = world.random.between(1, 4); count > 0; count--) workers.boot();
  const producer = new JobsApp(new Process(world, 0), settings, 1);
  const endAt = world.now + FAULTS_MS;
  const kinds = ['ordered', 'ordered', 'ordered', 'exclusive'];
  if (hasLimits) kinds.push('limited', 'rated');
  await Promise.all([
    ...kinds.map((kind, index) => produce(producer, judge, { kind, id: kind + index }, endAt)),
    meddle(world, broker, endAt),
    inflictFaults(workers as never, { faults, faultsMs: FAULTS_MS, longestGapMs: 15_000 } as never),
  ]);
  const giveUpAt = world.now + LONGEST_CALM_MS;
  while (judge.unfinished.length > 0 && world.now < giveUpAt) await world.sleep(1000);
}

/** Adds the jobs of one identity, singly and in bulks, through a queue that may know no policy. */
async function produce({ process, queues }: JobsApp, judge: Judge, identity, endAt: number) {
  const { world } = process;
  const { random } = world;
  const isPlain = random.chance(0.3);
  const hasOwnIds = random.chance(0.2);
  const queue = isPlain ? queues.plain : queues.bound;
  // Only a timestamp tells the order of such jobs, and nothing finds one that BullMQ passes over.
  const isUntraceable = isPlain && hasOwnIds;
  const longestBulk = identity.kind === 'rated' ? 1 : 20;
  let count = 0;
  function nextJob(isAlone: boolean) {
    const n = count++;
    const fails = random.chance(0.1) ? random.between(1, 2) : 0;
    const workMs = random.pick([0, 0, 0, 2, 30, 300]);
    const opts: Record<string, unknown> = { attempts: 2, backoff: random.pick([0, 200]) };
    const mayBeHeld = isAlone && !isUntraceable;
    if (hasOwnIds) opts.jobId = `${identity.id}_${n}`;
    if (mayBeHeld && random.chance(0.1)) opts.delay = random.between(1, 3000);
    if (mayBeHeld && isPlain && random.chance(0.1)) opts.priority = 1;
    const data = { ...identity, n, workMs, fails, putsOff: random.chance(0.03) };
    return { name: identity.kind, data, opts };
  }
  while (world.now < endAt) {
    const size = isUntraceable ? 1 : random.pick([1, 1, 1, 1, 1, 1, 3, 6, longestBulk]);
    const jobs = Array.from({ length: size }, () => nextJob(size === 1));
    for (const job of await queue.addBulk(jobs)) judge.noteAdded(job);
    await world.sleep(random.between(1, random.pick([5, 500, 8000])));
  }
}

/** Removes or promotes a parked job now and then, as an operator might. */
async function meddle(world: World, broker: Broker, endAt: number): Promise<void> {
  while (world.now < endAt) {
    await world.sleep(world.random.between(1, 15_000));
    const parked = broker
      .idsOf('delayed')
      .filter((id) => isParkingDelay(broker.jobs.get(id).delay));
    if (parked.length === 0) continue;
    const id = world.random.pick(parked);
    if (world.random.chance(0.5)) broker.removeDelayed(id);
    else broker.promote(id);
  }
}
