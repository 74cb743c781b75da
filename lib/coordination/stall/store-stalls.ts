import { prefixOf } from '../keys.js';
import type { StoreSession } from '../store-session.js';
import { Keeper, type StallThread } from './keeper.js';
import { stallKey } from './stall-record.js';
import { Stalls } from './stalls.js';

/** Both sides of a stall, for the leases in one namespace of one store. */
export interface NamespaceStalls {
  /** Keeps this process's leases. */
  readonly keeper: Keeper;
  /** Tells of the leases of others. */
  readonly stalls: Stalls;
}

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
    return this.namespaces.get(prefix) ?? this.add(prefix);
  }

  private add(prefix: string): NamespaceStalls {
    const { session, thread } = this;
    const { processId, ...order } = this.settings;
    const key = stallKey(prefix, processId);
    const keeper = new Keeper(session.clock, thread, { ...order, key });
    const added = { keeper, stalls: new Stalls(session, prefix) };
    this.namespaces.set(prefix, added);
    return added;
  }
}
