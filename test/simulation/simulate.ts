import { setImmediate as nextTurn } from 'node:timers/promises';
import * as checker from '../faults/checker/index.js';
import type { Workload } from '../faults/checker/plan.js';
import type { Entry } from '../faults/history.js';
import { Callers } from './callers.js';
import { Deployment } from './deployment.js';
import { FAULTS, inflictFaults } from './faults.js';
import type { Library } from './library.js';
import { LOCKS, MANUAL_TASK, TASKS } from './tasks.js';
import { World } from './world.js';

const WARM_UP_MS = 10_000;
const FAULTS_MS = 480_000;
/** Long enough for every lease to lapse, and for the rarest task to run again. */
const CALM_MS = 200_000;

export type Outcome = checker.Verdict & { history: Entry[] };

/** Runs and judges the simulation that `seed` decides. */
export async function simulate(library: Library, seed: number, trace?: World['trace']): Promise<Outcome> {
  const world = new World(seed, trace);
  const deployment = new Deployment(world, library);
  // Each seed leaves out some kinds of fault, so that the others come thick enough to meet.
  const kinds = Object.keys(FAULTS).filter((kind) => world.random.chance(kind === 'data-loss' ? 0.25 : 0.7));
  const noteCrash = (error: unknown) =>
    world.record({ type: 'crash', cause: String((error as Error).stack), log: 'the trace' });

  process.on('unhandledRejection', noteCrash);
  let isOver = false;
  const story = play(deployment, kinds.length > 0 ? kinds : ['kill']).finally(() => (isOver = true));
  while (!isOver) await world.advance(1000);
  await story;
  await nextTurn();
  process.off('unhandledRejection', noteCrash);

  const checks = kinds.includes('data-loss')
    ? { ...checker.CHECKS_WITHOUT_DATA, ...checker.FLEET_CHECKS_WITHOUT_DATA }
    : { ...checker.CHECKS, ...checker.FLEET_CHECKS };
  const { history } = world;
  const verdict = checker.check(history, workloadOf(deployment), { ...checks, ...checker.SIMULATION_CHECKS });
  return { ...verdict, history };
}

async function play(deployment: Deployment, kinds: string[]): Promise<void> {
  const { world } = deployment;
  const callers = new Callers(deployment);
  deployment.start();
  const lookAtHistory = callers.watchHistory();
  await world.sleep(WARM_UP_MS);
  void callers.takeLocks();
  void callers.runByHand();
  await Promise.all([inflictFaults(deployment, kinds, FAULTS_MS), callers.pause(world.now + FAULTS_MS)]);
  world.record({ type: 'healed' });
  await world.sleep(CALM_MS);
  for (const app of deployment.up('staging')) app.stop();
  await world.sleep(1000);
  for (const app of deployment.up()) app.stop();
  await Promise.all(deployment.all.map(({ process }) => process.died));
  await lookAtHistory();
}

function workloadOf({ all, leaseMs, distancesMs }: Deployment): Workload {
  const servers = all.filter(({ settings }) => settings.kind !== 'api').map(({ process }) => process.pid);
  const tasks = TASKS.flatMap((task) =>
    task.isOnEveryServer ? servers.map((pid) => ({ ...task, name: `${task.name}@${pid}`, onlyOn: pid })) : task,
  );
  return { tasks, locks: [...LOCKS, MANUAL_TASK], leaseMs, roundTripMs: 2 * Math.max(...distancesMs) };
}

/** What went wrong, with the command that replays it. It is empty if nothing did. */
export function describeFailure(seed: number, { violations }: Outcome, mostShown = 3): string {
  const lines = Object.entries(violations)
    .filter(([, found]) => found.length > 0)
    .flatMap(([name, found]) => [
      `  FAIL  ${name} (${found.length})`,
      ...found.slice(0, mostShown).map((violation) => `          ${violation}`),
    ]);
  if (lines.length === 0) return '';
  return [`Seed ${seed} fails. Replay it: npm run test:simulation -- --seed ${seed} --trace`, ...lines].join('\n');
}
