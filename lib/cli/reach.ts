import type { SchedulingStore } from '../stores/store.js';
import { SchedulingError } from '../support/errors.js';
import type { Invocation } from './invocation.js';

const SHARED_STORES =
  'Give SchedulingModule.forRoot() a "store" that processes share, such as redisStore(url) or ' +
  'fileStore(dir).';

/** Refuses a store that no other process can see, and says whom a lesser one leaves out. */
export async function requireReach(invocation: Invocation): Promise<void> {
  await lookUpTask(invocation);
  requireSharedStore(invocation);
  noteReach(invocation);
}

/** The task that was named may be one that only other replicas declare. */
export async function lookUpTask({ scheduler, name }: Invocation): Promise<void> {
  if (name !== undefined) await scheduler.lookUp(name);
}

export function requireSharedStore(invocation: Invocation): void {
  const { name, scope } = storeOf(invocation);
  if (scope !== 'process') return;
  throw new SchedulingError(
    'STORE_REQUIRED',
    `This command must reach other processes, and the ${name} store is private to each one. ` +
      SHARED_STORES,
  );
}

/** Says which of the app's processes this command neither sees nor affects. */
export function noteReach(invocation: Invocation): void {
  const { scheduler, storeChoice, terminal, name } = invocation;
  const store = storeOf(invocation);
  if (store.scope === 'process') {
    terminal.warn(`note: The ${store.name} store does not see other processes' runs and locks.`);
  } else if (storeChoice.isCrontabOnly && store === storeChoice.store) {
    terminal.warn(
      `note: With no store configured, this reaches only this user's "run" commands on this ` +
        `host. It does not reach a long-running app or "work", whose store is in memory.`,
    );
  }
  if (name !== undefined || store.scope === 'process') return;
  for (const { definition, cluster } of scheduler.local.values()) {
    if (cluster.session.store.scope !== 'process') continue;
    terminal.warn(`note: This does not reach "${definition.name}", whose store is in memory.`);
  }
}

function storeOf({ scheduler, storeChoice, name }: Invocation): SchedulingStore {
  return name === undefined ? storeChoice.store : scheduler.find(name).cluster.session.store;
}
