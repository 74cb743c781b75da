/** Something that remembers its place in the one bag that it is in. */
export interface Bagged {
  slot?: number;
}

/**
 * A set for short-lived items, in no order. A `Set` that is added to and deleted from all the time
 * leaves a chain of old tables behind, which keeps dead items alive until a full collection.
 */
export class Bag<T extends Bagged> {
  private readonly items: T[] = [];

  get size(): number {
    return this.items.length;
  }

  add(item: T): void {
    if (!this.has(item)) item.slot = this.items.push(item) - 1;
  }

  /** Whether the item was there. */
  delete(item: T): boolean {
    if (!this.has(item)) return false;
    const last = this.items.pop()!;
    if (last !== item) this.items[(last.slot = item.slot!)] = last;
    item.slot = -1;
    return true;
  }

  toArray(): T[] {
    return [...this.items];
  }

  private has(item: T): boolean {
    const { slot = -1 } = item;
    return slot >= 0 && this.items[slot] === item;
  }
}
