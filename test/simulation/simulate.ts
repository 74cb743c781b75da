import { setImmediate as nextTurn } from 'node:timers/promises';
import * as checker from '../faults/checker/index.js';
import { LEADER } from '../faults/checker/leaders.js';
import type { Workload } from '../faults/checker/plan.js';
import type { Entry } from '../faults/history.js';
import type { Options } from './app.js';
import { Callers } from './callers.js';
import { Deployment, type Layout } from './deployment.js';
import { FAULTS, inflictFaults } from './faults.js';
import type { Library } from './library.js';
import { LOCKS, MANUAL_TASK, TASKS } from './tasks.js';
import { World } from './world.js';

const WARM_UP_MS = 10_000;

export interface Story {
  /** The kinds of fault. Each seed leaves some out, so that the others come thick enough to meet. */
  faults: string[];
  faultsMs: number;
  /** The longest time from the start of one fault to that of the next. */
  longestGapMs: number;
  /** By default long enough for every lease to lapse, and for the rarest task to run again. */
  calmMs: number;
  /** The names of the tasks to keep. Fewer make for a quicker simulation. */
  tasks?: string[];
  /** Callers that wait for locks cost most of the time of a simulation with few tasks. */
  takesLocks: boolean;
  meetsLimits: boolean;
  /** These replace what the seed would decide. */
  options?: Partial<Options>;
  layout?: Partial<Layout>;
  /** Strikes in place of the random faults, for a case that chance would seldom bring about. */
  script?(deployment: Deployment): Promise<void>;
}

export type Outcome = checker.Verdict & { history: Entry[] };

/** Runs and judges the simulation that `seed` decides. */
export async function simulate(
  library: Library,
  seed: number,
  { trace, ...changes }: Partial<Story> & { trace?: World['trace'] } = {},
): Promise<Outcome> {
  const world = new World(seed, trace);
  const tasks = TASKS.filter(({ name }) => changes.tasks?.includes(name) ?? true);
  const deployment = new Deployment(world, library, tasks, changes.options, changes.layout);
  const { storesSchedules, concurrency } = deployment.options;
  const story = {
    faults: drawFaults(world),
    faultsMs: 480_000,
    longestGapMs: world.random.pick([10_000, 30_000, 60_000]),
    // Under a cap, the timers that pile up during the faults take that long to work off.
    calmMs: storesSchedules && concurrency < Infinity ? 1_200_000 : 200_000,
    takesLocks: true,
    meetsLimits: true,
    ...changes,
  };
  const noteCrash = (error: unknown) =>
    world.record({ type: 'crash', cause: String((error as Error).stack), log: 'the trace' });

  process.on('unhandledRejection', noteCrash);
  let isOver = false;
  const playing = play(deployment, story).finally(() => (isOver = true));
  while (!isOver) await world.advance(1000);
  await playing;
  await nextTurn();
  process.off('unhandledRejection', noteCrash);

  const { history } = world;
  const verdict = checker.check(history, workloadOf(deployment), {
    ...checker.CHECKS,
    ...checker.FLEET_CHECKS,
    ...checker.SIMULATION_CHECKS,
  });
  return { ...verdict, history };
}

function drawFaults({ random }: World): string[] {
  const kinds = Object.keys(FAULTS).filter((kind) =>
    random.chance(kind === 'data-loss' ? 0.25 : 0.7),
  );
  return kinds.length > 0 ? kinds : ['kill'];
}

async function play(deployment: Deployment, story: Story): Promise<void> {
  const { faultsMs, calmMs, takesLocks } = story;
  const { world } = deployment;
  const callers = new Callers(deployment);
  deployment.start();
  const lookAtHistory = (world.beforeLoss = callers.watchHistory());
  await world.sleep(WARM_UP_MS);
  if (takesLocks) void callers.takeLocks();
  if (story.meetsLimits) void callers.meetLimits();
  void callers.runByHand();
  await Promise.all([
    story.script?.(deployment) ?? inflictFaults(deployment, story),
    callers.pause(world.now + faultsMs),
    callers.backfill(world.now + faultsMs),
    callers.editSchedules(world.now + faultsMs),
  ]);
  world.record({ type: 'healed' });
  await world.sleep(calmMs);
  for (const app of deployment.up('staging')) app.stop();
  await world.sleep(1000);
  for (const app of deployment.up()) app.stop();
  await Promise.all(deployment.all.map(({ process }) => process.died));
  await lookAtHistory();
}

function workloadOf({ all, tasks, options, distancesMs }: Deployment): Workload {
  const servers = all
    .filter(({ settings }) => settings.kind !== 'api')
    .map(({ process }) => process.pid);
  const plans = tasks.flatMap((task) =>
    task.isOnEveryServer
      ? servers.map((pid) => ({ ...task, name: `${task.name}@${pid}`, onlyOn: pid }))
      : task,
  );
  return {
    tasks: plans,
    locks: [...LOCKS, MANUAL_TASK, ...(options.electsLeader ? [LEADER] : [])],
    ...options,
    roundTripMs: 2 * Math.max(...distancesMs),
    clockLagMs: Math.max(...distancesMs),
  };
}

/** What went wrong, with the command that replays it. It is empty if nothing did. */
export function describeFailure(
  seed: number,
  { violations, figures }: Pick<Outcome, 'violations' | 'figures'>,
  mostShown = 3,
): string {
  const stored = figures['stored schedules, edits'] > 0 ? ' --stored' : '';
  const lines = Object.entries(violations)
    .filter(([, found]) => found.length > 0)
    .flatMap(([name, found]) => [
      `  FAIL  ${name} (${found.length})`,
      ...found.slice(0, mostShown).map((violation) => `          ${violation}`),
    ]);
  if (lines.length === 0) return '';
  return [
    `Seed ${seed} fails. Replay it: npm run test:simulation -- --seed ${seed}${stored} --trace`,
    ...lines,
  ].join('\n');
}
