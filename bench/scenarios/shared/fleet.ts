import { startProgram } from '../../harness/processes.js';
import { faultsOf } from '../../harness/scenario.js';
import type { FleetOptions, FleetProgram } from '../../programs/fleet.js';

/** By then every replica has had two heartbeats since the last one joined. */
const SETTLE_MS = 8500;
/** The watch starts this long before a tick, when the tick before and its backups are done. */
const LEAD_MS = 150;

/** Watches a new fleet over some ticks, and checks that each occurrence ran once. */
export async function watchFleet(options: FleetOptions, ticks: number) {
  const periodMs = options.periodSeconds * 1000;
  const fleet = await startProgram<FleetProgram>('fleet', options);
  const from = Math.ceil((Date.now() + SETTLE_MS) / periodMs) * periodMs - LEAD_MS;
  const watched = await fleet.watch(from, from + ticks * periodMs);
  await fleet.exit();
  const done = new Set(watched.runs.map(({ task, scheduledAt }) => `${task}@${scheduledAt}`)).size;
  const faults = faultsOf({
    'runs missed': ticks * options.tasks - done,
    'extra runs': watched.runs.length - done,
  });
  return { ...watched, faults };
}
