const LONGEST_RUN = 512;

/** Distinct items in order. They lie in short runs, so a change moves few however many there are. */
export class SortedList<Item> {
  /** None is empty. */
  private readonly runs: Item[][] = [];

  constructor(private readonly compare: (a: Item, b: Item) => number) {}

  get first(): Item | undefined {
    return this.runs[0]?.[0];
  }

  add(item: Item): void {
    if (this.runs.length === 0) return void this.runs.push([item]);
    const [runIndex, index] = this.locate((other) => this.compare(other, item) < 0);
    const run = this.runs[runIndex]!;
    run.splice(index, 0, item);
    if (run.length > LONGEST_RUN) this.runs.splice(runIndex + 1, 0, run.splice(LONGEST_RUN / 2));
  }

  /** Removes an item that is in the list. */
  delete(item: Item): void {
    const [runIndex, index] = this.locate((other) => this.compare(other, item) < 0);
    const run = this.runs[runIndex]!;
    run.splice(index, 1);
    if (run.length === 0) this.runs.splice(runIndex, 1);
  }

  /** The items in order, without the leading ones for which `isBefore` holds. */
  *from(isBefore: (item: Item) => boolean = () => false): Generator<Item, undefined> {
    let [runIndex, index] = this.locate(isBefore);
    for (; runIndex < this.runs.length; runIndex++, index = 0) {
      const run = this.runs[runIndex]!;
      while (index < run.length) yield run[index++]!;
    }
  }

  /** How many leading items `isBefore` holds for. */
  count(isBefore: (item: Item) => boolean): number {
    const [runIndex, index] = this.locate(isBefore);
    return this.runs.slice(0, runIndex).reduce((sum, run) => sum + run.length, index);
  }

  /** The place of the first item for which `isBefore` fails, or else the end of the last run. */
  private locate(isBefore: (item: Item) => boolean): [runIndex: number, index: number] {
    if (this.runs.length === 0) return [0, 0];
    const runsBefore = countLeading(this.runs, (run) => isBefore(run.at(-1)!));
    const runIndex = Math.min(runsBefore, this.runs.length - 1);
    return [runIndex, countLeading(this.runs[runIndex]!, isBefore)];
  }
}

function countLeading<Item>(items: readonly Item[], holds: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}
