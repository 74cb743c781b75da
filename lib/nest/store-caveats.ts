import type { Runtime } from '../coordination/runtime.js';
import type { SchedulingStore } from '../stores/store.js';
import { realClock, settlesWithin } from '../support/clock.js';

/**
 * Sentences on what the stores cannot keep, for the boot line. It waits `limitMs` for their answers,
 * and one that comes later gets a line of its own.
 */
export async function storeCaveats(runtime: Runtime, limitMs: number): Promise<string[]> {
  const stores = runtime.allBackends().map(({ session }) => session.store);
  const risks = Promise.all(stores.map(risksOf)).then((lists) => lists.flat());
  const caveats = runtime
    .stallObstacles()
    .map(
      ({ store, obstacle }) =>
        `A blocked event loop loses its locks in the ${store} store, because ${obstacle}`,
    );
  if (await settlesWithin(realClock, limitMs, risks)) return [...caveats, ...(await risks)];
  void risks.then((late) => late.forEach((risk) => runtime.log.log(risk)));
  return caveats;
}

async function risksOf(store: SchedulingStore): Promise<string[]> {
  // The first heartbeat reports an outage.
  const risks = (await store.dataRisks?.().catch(() => [])) ?? [];
  if (risks.length === 0) return [];
  return [`The ${store.name} store can lose locks, pauses and other data ${risks.join(', and ')}`];
}
