import { SortedList } from '../../stores/shared/sorted-list.js';

/** When each item next wants attention. Items that share an instant share one entry of the list. */
export class Agenda<Item> {
  private readonly instants = new SortedList<number>((a, b) => a - b);
  private readonly itemsAt = new Map<number, Set<Item>>();
  /** An item that has been taken stays, at `Infinity`, since it is likely to be added again. */
  private readonly instantOf = new Map<Item, number>();

  get nextAt(): number {
    return this.instants.first ?? Infinity;
  }

  /** Enters the item for `at`, unless it is down for an earlier instant already. */
  add(item: Item, at: number): void {
    const before = this.instantOf.get(item) ?? Infinity;
    if (at >= before) return;
    if (before < Infinity) this.remove(item);
    (this.itemsAt.get(at) ?? this.addInstant(at)).add(item);
    this.instantOf.set(item, at);
  }

  remove(item: Item): void {
    const at = this.instantOf.get(item) ?? Infinity;
    this.instantOf.delete(item);
    if (at === Infinity) return;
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
        this.instantOf.set(item, Infinity);
      }
      this.drop(at);
    }
    return due;
  }

  private addInstant(at: number): Set<Item> {
    const items = new Set<Item>();
    this.itemsAt.set(at, items);
    this.instants.add(at);
    return items;
  }

  private drop(at: number): void {
    this.itemsAt.delete(at);
    this.instants.delete(at);
  }
}
