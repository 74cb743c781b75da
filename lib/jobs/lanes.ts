import { realSetImmediate } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import type { Workload } from '../support/workload.js';

interface Lane<Item> {
  readonly key: string;
  waiting: Item[];
}

// Copied while the library loads, because Jest's fake timers replace it.
const { nextTick } = process;

/**
 * Gathers what arrives for one identity into groups, which are sent one after another. A group
 * holds the arrivals of one event-loop turn, and all that came while the group before was away.
 */
export class Lanes<Item> {
  private readonly lanes = new Map<string, Lane<Item>>();
  private readonly ready: Lane<Item>[] = [];
  private isMerging = false;
  private readonly work = {};

  /** `send` settles every item of its group, and never rejects. */
  constructor(
    private readonly workload: Workload,
    private readonly send: (group: Item[]) => Promise<void>,
    private readonly mostGroupsPerTurn = Infinity,
  ) {}

  add(key: string, item: Item): void {
    const existing = this.lanes.get(key);
    if (existing) return void existing.waiting.push(item);
    if (this.lanes.size === 0) this.workload.begin(this.work);
    const lane = { key, waiting: [item] };
    this.lanes.set(key, lane);
    this.schedule(lane);
  }

  private schedule(lane: Lane<Item>): void {
    if (this.ready.push(lane) > 1) return;
    // Replies that are on their way bring more callers, which helps only if they share identities.
    const defer = this.isMerging ? realSetImmediate : nextTick;
    // The groups belong to many callers, so they are sent in the context of none.
    outsideContext(() => defer(this.flush));
  }

  private readonly flush = (): void => {
    const ready = this.ready.splice(0, this.mostGroupsPerTurn);
    if (this.ready.length > 0) realSetImmediate(this.flush);
    this.isMerging = ready.some((lane) => lane.waiting.length > 1);
    for (const lane of ready) {
      const group = lane.waiting;
      lane.waiting = [];
      void this.send(group).then(() => this.advance(lane));
    }
  };

  private advance(lane: Lane<Item>): void {
    if (lane.waiting.length > 0) return this.schedule(lane);
    this.lanes.delete(lane.key);
    if (this.lanes.size === 0) this.workload.end(this.work);
  }
}
