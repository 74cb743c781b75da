import calculateSlot from 'cluster-key-slot';
import { messageOf } from '../../support/text.js';
import { CLOCK_KEY } from './clock-script.js';
import type { Operation } from './script.js';
import type { Evaluate } from './script-store.js';

export function isCrossSlot(error: unknown): boolean {
  return /\bCROSSSLOT\b/.test(messageOf(error));
}

/**
 * Whether the server refuses a script whose keys are in different slots. A Redis in cluster mode
 * does, even when it has one endpoint and the client takes it for a single server.
 */
export async function needsOneSlot(evaluate: Evaluate, keyPrefix: string): Promise<boolean> {
  const keys = [CLOCK_KEY, `${CLOCK_KEY}:other`].map((key) => keyPrefix + key);
  try {
    await evaluate(['return 0', '2', ...keys]);
    return false;
  } catch (error) {
    if (isCrossSlot(error)) return true;
    // An ACL may allow only the keys of one namespace. The first real call then gives the answer.
    if (messageOf(error).startsWith('NOPERM')) return false;
    throw error;
  }
}

/** Groups operations of at most one key each, and keeps their order within a group. */
export function groupBySlot(batch: readonly Operation[], keyPrefix: string): Operation[][] {
  const groups = new Map<number, Operation[]>();
  for (const operation of batch) {
    const key = operation.kind === 'read' ? (operation.keys[0] ?? '') : operation.key;
    const slot = calculateSlot(keyPrefix + key);
    if (groups.has(slot)) groups.get(slot)!.push(operation);
    else groups.set(slot, [operation]);
  }
  return [...groups.values()];
}
