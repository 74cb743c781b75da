import type { App } from './app.js';
import type { Deployment } from './deployment.js';
import { LINK_FAULTS, LONGEST_DELAY_MS } from './link.js';
import type { Story } from './simulate.js';
import { RELEASES } from './tasks.js';

/** Strikes at once. `app` is the victim of a fault that has only one. */
type Fault = (deployment: Deployment, app: App, lastsMs: number) => unknown;

const linkFault =
  (kind: (typeof LINK_FAULTS)[number]): Fault =>
  ({ world }, { process }, lastsMs) => {
    world.record({ type: 'trouble', of: process.pid, lastsMs });
    process.linkFault = { kind, until: world.now + lastsMs };
  };

const kill: Fault = (deployment, app, lastsMs) => {
  app.process.kill();
  deployment.replace(app, lastsMs);
};

export const FAULTS: Record<string, Fault> = {
  ...Object.fromEntries(LINK_FAULTS.map((kind) => [kind, linkFault(kind)])),
  kill,

  'kill-all'(deployment, _app, lastsMs) {
    for (const app of deployment.up('production')) kill(deployment, app, lastsMs);
  },

  restart(deployment, app, lastsMs) {
    app.stop();
    deployment.replace(app, lastsMs);
  },

  stall({ world }, { process }, lastsMs) {
    world.record({ type: 'trouble', of: process.pid, lastsMs, losesNoCall: true });
    process.suspend(lastsMs);
  },

  'blocked-loop'({ world }, { process }, lastsMs) {
    world.record({ type: 'blocked', of: process.pid, lastsMs, losesNoCall: true });
    process.main.stall(lastsMs);
  },

  outage({ world }, _app, lastsMs) {
    world.record({ type: 'trouble', of: 'all', lastsMs });
    world.outageUntil = Math.max(world.outageUntil, world.now + lastsMs);
  },

  /** Replaces the production replicas one by one, each after its successor has booted. */
  async deploy(deployment, _app, lastsMs) {
    const { world } = deployment;
    deployment.release = world.random.pick(RELEASES);
    const old = deployment.up('production');
    for (const app of old) {
      if (!app.isUp) continue;
      deployment.boot('production');
      await world.sleep(lastsMs / old.length);
      // If it has ended meanwhile then it has been replaced already, and one process is too many.
      (app.isUp ? app : deployment.up('production')[0])?.stop();
    }
  },

  'data-loss': ({ world }) => world.loseData(),
};

/** Inflicts the story's faults, which can overlap, and resolves once the last one is over. */
export async function inflictFaults(
  deployment: Deployment,
  { faults: kinds, faultsMs, longestGapMs }: Story,
) {
  const { world } = deployment;
  const { random } = world;
  const endAt = world.now + faultsMs;
  let overAt = 0;
  for (;;) {
    await world.sleep(random.between(0, longestGapMs));
    if (world.now >= endAt) break;
    const [kind, app] = [random.pick(kinds), random.pick(deployment.up())];
    const lastsMs = random.between(1, random.pick([500, 5000, 20_000, 45_000]));
    if (!app) continue;
    world.record({ type: 'fault', kind, replica: app.process.pid, lastsMs });
    void FAULTS[kind](deployment, app, lastsMs);
    overAt = Math.max(overAt, world.now + lastsMs + LONGEST_DELAY_MS);
  }
  await world.sleep(overAt - world.now);
}
