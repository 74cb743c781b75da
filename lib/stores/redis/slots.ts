import calculateSlot from 'cluster-key-slot';
import { messageOf } from '../../support/text.js';
import { CLOCK_KEY } from './clock-script.js';
import type { Evaluate } from './reply.js';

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

/** Groups items by the slot of their key, and keeps their order within a group. */
export function groupBySlot<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[][] {
  const groups = new Map<number, Item[]>();
  for (const item of items) {
    const slot = calculateSlot(keyOf(item));
    if (groups.has(slot)) groups.get(slot)!.push(item);
    else groups.set(slot, [item]);
  }
  return [...groups.values()];
}
