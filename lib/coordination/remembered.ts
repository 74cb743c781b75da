/** Remembering a record that nobody uses saves round trips when it is next needed. */
const MOST_UNUSED = 4096;
/** Many keys are never needed again. Forgetting those soon spares the garbage collector. */
const MOST_USED_ONCE = 64;

interface Item {
  readonly isInUse: boolean;
  /** True while nothing suggests that its key will be needed again. */
  readonly seemsUsedOnce?: boolean;
}

/** Objects by key. Those that are not in use are forgotten once there are many. */
export class Remembered<T extends Item> {
  private readonly regular = new Pool<T>(MOST_UNUSED, (item) => item.isInUse);
  private readonly recent = new Pool<T>(MOST_USED_ONCE, (item, key) => {
    if (item.seemsUsedOnce) return item.isInUse;
    this.regular.add(key, item);
    return false;
  });

  get(key: string): T | undefined {
    return this.recent.items.get(key) ?? this.regular.items.get(key);
  }

  add<Added extends T>(key: string, item: Added): Added {
    this.recent.add(key, item);
    return item;
  }

  all(): T[] {
    return [...this.regular.items.values(), ...this.recent.items.values()];
  }
}

/** A map that is thinned out to the items that stay, each time it has grown by enough. */
class Pool<T> {
  items = new Map<string, T>();
  private thinAtSize: number;

  constructor(
    private readonly room: number,
    private readonly stays: (item: T, key: string) => boolean,
  ) {
    this.thinAtSize = room;
  }

  add(key: string, item: T): void {
    if (this.items.size >= this.thinAtSize) this.thin();
    this.items.set(key, item);
  }

  // A new map, since a long-lived one keeps what is deleted from it until a full collection.
  private thin(): void {
    const { items } = this;
    this.items = new Map();
    items.forEach((item, key) => this.stays(item, key) && this.items.set(key, item));
    this.thinAtSize = this.items.size * 2 + this.room;
  }
}
