/** Remembering a record that nobody uses saves a round trip when it is next needed. */
const MOST_UNUSED = 4096;

/** Objects by key. Those that are not in use are forgotten once there are thousands. */
export class Remembered<T extends { readonly isInUse: boolean }> {
  private readonly items = new Map<string, T>();
  private forgetAtSize = MOST_UNUSED;

  get(key: string): T | undefined {
    return this.items.get(key);
  }

  add<Item extends T>(key: string, item: Item): Item {
    if (this.items.size >= this.forgetAtSize) this.forgetUnused();
    this.items.set(key, item);
    return item;
  }

  all(): T[] {
    return [...this.items.values()];
  }

  private forgetUnused(): void {
    for (const [key, item] of this.items) {
      if (!item.isInUse) this.items.delete(key);
    }
    this.forgetAtSize = this.items.size * 2 + MOST_UNUSED;
  }
}
