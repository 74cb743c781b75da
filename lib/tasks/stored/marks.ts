import type { IndexEntry, ListOptions } from '../../stores/store.js';
import { MINUTE } from '../../support/duration.js';
import type { Cluster } from '../cluster.js';
import type { StoredState } from './stored-state.js';

/** A mark is written before its schedule, so a younger one may only be early. */
const SETTLED_MS = MINUTE;

/**
 * The ids of those schedules of a handler that are in some rare state, in a collection of their own,
 * so that they are found without reading the rest. A mark is set before its schedule changes and
 * removed afterwards. So a crash can leave one too many, but never one too few.
 */
export class Marks {
  /** `markOf` tells one spell in that state from the next, and is undefined outside of it. */
  constructor(
    private readonly cluster: Pick<Cluster, 'session' | 'pendingWrites'>,
    readonly collection: string,
    readonly markOf: (state: StoredState | undefined) => string | undefined,
  ) {}

  isMoved(before: StoredState | undefined, after: StoredState | undefined): boolean {
    return this.markOf(before) !== this.markOf(after);
  }

  async set(id: string, value: string): Promise<void> {
    const { session } = this.cluster;
    const next = { value, score: Math.floor(session.now()) };
    for (let expected: string | undefined; ;) {
      const { swapped, current } = await session.askIndex(
        expected ? 'replace' : 'create',
        (index) => index.swap(this.collection, id, expected, next),
      );
      if (swapped) return;
      expected = current;
    }
  }

  /** Never rejects. It leaves the mark of a later spell alone. */
  remove(id: string, value: string): Promise<void> {
    const { session, pendingWrites } = this.cluster;
    return pendingWrites.send(() =>
      session.askIndex('replace', (index) => index.swap(this.collection, id, value, undefined)),
    );
  }

  /** For a mark that a crash has left behind. Its schedule must have been read after it, and not be in that state. */
  async removeIfSettled(mark: IndexEntry): Promise<void> {
    const isSettled = mark.score < this.cluster.session.now() - SETTLED_MS;
    if (isSettled) await this.remove(mark.id, mark.value);
  }

  async list(options: ListOptions): Promise<readonly IndexEntry[]> {
    const { entries } = await this.cluster.session.askIndex('read', (index) =>
      index.list(this.collection, options),
    );
    return entries;
  }
}
