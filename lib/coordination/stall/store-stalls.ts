import { prefixOf } from '../keys.js';
import type { StoreSession } from '../store-session.js';
import { inProcessStalls } from './in-process.js';
import { Keeper, type StallThread } from './keeper.js';
import { stallKey } from './stall-record.js';
import { type NamespaceStalls, Stalls } from './stalls.js';

export interface StallSettings {
  readonly processId: string;
  readonly usualLeaseMs: number;
  readonly maxStallMs: number;
}

/** The namespaces of one store, which share a thread: the app's own, and that of queues' locks. */
export class StoreStalls {
  private readonly namespaces = new Map<string, NamespaceStalls>();

  constructor(
    private readonly session: StoreSession,
    private readonly thread: StallThread,
    private readonly settings: StallSettings,
  ) {}

  /** For the namespace that `key` is in. */
  at(key: string): NamespaceStalls {
    const prefix = prefixOf(key);
    let found = this.namespaces.get(prefix);
    if (!found) this.namespaces.set(prefix, (found = this.create(prefix)));
    return found;
  }

  private create(prefix: string): NamespaceStalls {
    const { session, thread } = this;
    const { processId, ...order } = this.settings;
    if (session.store.scope === 'process') return inProcessStalls(session, order.maxStallMs);
    const key = stallKey(prefix, processId);
    const keeper = new Keeper(session.clock, thread, { ...order, key });
    return { keeper, stalls: new Stalls(session, prefix) };
  }
}
