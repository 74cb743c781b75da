const MOST_KEPT = 2000;

/** Keeps what is costly to make, and starts over when it is full. */
export class Cache<Value> {
  private readonly values = new Map<string, Value>();

  get(key: string, make: () => Value): Value {
    let value = this.values.get(key);
    if (value === undefined) {
      value = make();
      if (this.values.size >= MOST_KEPT) this.values.clear();
      this.values.set(key, value);
    }
    return value;
  }
}
