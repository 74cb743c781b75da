import { SortedList } from '../../stores/shared/sorted-list.js';

/** When each item next wants attention. Items that share an instant share one entry of the list. */
export class Agenda<Item> {
  private readonly instants = new SortedList<number>((a, b) => a - b);
  private readonly itemsAt = new Map<number, Set<Item>>();
  private readonly instantOf = new Map<Item, number>();

  get nextAt(): number {
    return this.instants.first ?? Infinity;
  }

  /** Enters the item for `at`, unless it is down for an earlier instant already. */
  add(item: Item, at: number): void {
    if (at >= (this.instantOf.get(item) ?? Infinity)) return;
    this.remove(item);
    if (!this.itemsAt.has(at)) {
      this.itemsAt.set(at, new Set());
      this.instants.add(at);
    }
    this.itemsAt.get(at)!.add(item);
    this.instantOf.set(item, at);
  }

  remove(item: Item): void {
    const at = this.instantOf.get(item);
    if (at === undefined) return;
    this.instantOf.delete(item);
    const items = this.itemsAt.get(at)!;
    items.delete(item);
    if (items.size === 0) this.drop(at);
  }

  takeDue(now: number): Item[] {
    const due: Item[] = [];
    while (this.nextAt <= now) {
      const at = this.nextAt;
      for (const item of this.itemsAt.get(at)!) {
        due.push(item);
        this.instantOf.delete(item);
      }
      this.drop(at);
    }
    return due;
  }

  private drop(at: number): void {
    this.itemsAt.delete(at);
    this.instants.delete(at);
  }
}
