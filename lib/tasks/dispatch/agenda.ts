import { Heap } from 'heap-js';

/** When each item next wants attention. Items that share an instant share one entry of the heap. */
export class Agenda<Item> {
  private readonly instants = new Heap<number>((a, b) => a - b);
  private readonly itemsAt = new Map<number, Set<Item>>();
  private readonly instantOf = new Map<Item, number>();

  get nextAt(): number {
    return this.instants.peek() ?? Infinity;
  }

  /** Enters the item for `at`, unless it is down for an earlier instant already. */
  add(item: Item, at: number): void {
    if (at >= (this.instantOf.get(item) ?? Infinity)) return;
    this.remove(item);
    if (!this.itemsAt.has(at)) {
      this.itemsAt.set(at, new Set());
      this.instants.push(at);
    }
    this.itemsAt.get(at)!.add(item);
    this.instantOf.set(item, at);
  }

  remove(item: Item): void {
    const at = this.instantOf.get(item);
    if (at === undefined) return;
    this.instantOf.delete(item);
    this.itemsAt.get(at)!.delete(item);
    // Empty instants leave the heap when they fall due, or here once they outnumber the items.
    if (this.itemsAt.size > 2 * this.instantOf.size + 16) this.dropEmptyInstants();
  }

  takeDue(now: number): Item[] {
    const due: Item[] = [];
    while (this.nextAt <= now) {
      const at = this.instants.pop()!;
      for (const item of this.itemsAt.get(at)!) {
        due.push(item);
        this.instantOf.delete(item);
      }
      this.itemsAt.delete(at);
    }
    return due;
  }

  private dropEmptyInstants(): void {
    for (const [at, items] of this.itemsAt) if (items.size === 0) this.itemsAt.delete(at);
    this.instants.init([...this.itemsAt.keys()]);
  }
}
