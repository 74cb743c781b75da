import type { SchedulingStore, StoreIndex } from '../../lib/stores/store.js';
import { TASKS } from './tasks.js';
import type { Thread } from './thread.js';

/**
 * - `cut`: no call reaches the store. Each is refused, or is never answered.
 * - `lost-replies`: calls land, and some of their replies do not.
 * - `late-calls`: some calls land late, even after the library has given up on them.
 * - `late-replies`: calls land at once, and some of their replies come late.
 */
export const LINK_FAULTS = ['cut', 'lost-replies', 'late-calls', 'late-replies'] as const;
export type LinkFault = (typeof LINK_FAULTS)[number];

export const LONGEST_DELAY_MS = 7000;
/** The share of calls that a fault other than a cut strikes. */
const STRIKE_RATE = 0.4;
const MAY_OVERLAP = TASKS.filter(({ mayOverlap }) => mayOverlap).map(({ name }) => name);

/** One thread's way to the store. As in a pool of connections, calls can overtake each other. */
export class Link implements SchedulingStore {
  readonly name = 'simulated';
  readonly scope = 'cluster';
  readonly index: StoreIndex = {
    read: (...args) => this.send(({ index }) => index!.read(...args)),
    scan: (...args) => this.send(({ index }) => index!.scan(...args)),
    list: (...args) => this.send(({ index }) => index!.list(...args)),
    count: (...args) => this.send(({ index }) => index!.count(...args)),
    swap: (collection, id, expected, next) =>
      this.send(({ index }) => index!.swap(collection, id, expected, next), {
        key: `${collection}/${id}`,
        next: next?.value ?? 'nothing',
        ttlMs: 1,
      }),
  };

  /** Each way takes from half of `distanceMs` to all of it. `keyOf` names what a record guards. */
  constructor(
    private readonly thread: Thread,
    private readonly distanceMs: number,
    private readonly keyOf: (storeKey: string) => string | undefined,
  ) {}

  read(keys: readonly string[]) {
    return this.send((data) => data.read(keys));
  }

  swap(key: string, expected: string | undefined, next: string, ttlMs: number) {
    return this.send((data) => data.swap(key, expected, next, ttlMs), { key, next, ttlMs });
  }

  write(key: string, next: string, ttlMs: number) {
    return this.send((data) => data.write(key, next, ttlMs), { key, next, ttlMs });
  }

  private send<Reply>(apply: (data: SchedulingStore) => Promise<Reply>, write?: Write) {
    const { thread } = this;
    const { process } = thread;
    const { world } = process;
    if (write && !(Number.isInteger(write.ttlMs) && write.ttlMs > 0)) {
      process.record({ type: 'crash', cause: `an expiry of ${write.ttlMs} ms`, log: write.key });
    }
    const fault = this.strike();
    return new Promise<Reply>((resolve, reject) => {
      const fail = () => {
        if (world.random.chance(0.5)) return;
        const refuse = () => reject(new Error('the connection was closed'));
        world.clock.setTimer(() => thread.run('reply', refuse), this.delayMs(false));
      };
      const land = async () => {
        // The onlooker, whose pid is 0, must see each row of the history before it is overwritten.
        const isOut = world.now < world.outageUntil && process.pid !== 0;
        if (fault === 'cut' || isOut) return fail();
        const reply = await apply(world.data);
        const hasWritten = write && (reply as { swapped?: boolean })?.swapped !== false;
        world.trace?.(world.now, process.pid, describe(write, hasWritten, fault));
        if (hasWritten) this.noteWritten(write);
        if (hasWritten && fault) this.noteUnanswered(write);
        if (fault === 'lost-replies') return fail();
        const answer = () => {
          if (hasWritten && !fault && !thread.isRunning) this.noteUnanswered(write);
          thread.run('reply', () => resolve(reply));
        };
        world.clock.setTimer(answer, this.delayMs(fault === 'late-replies'));
      };
      world.clock.setTimer(() => void land(), this.delayMs(fault === 'late-calls'));
    });
  }

  private strike(): LinkFault | undefined {
    const { world, linkFault } = this.thread.process;
    if (!linkFault || world.now >= linkFault.until) return undefined;
    const { kind } = linkFault;
    return kind === 'cut' || world.random.chance(STRIKE_RATE) ? kind : undefined;
  }

  private delayMs(isLate: boolean): number {
    const { random } = this.thread.process.world;
    return random.between(
      Math.ceil(this.distanceMs / 2),
      isLate ? LONGEST_DELAY_MS : this.distanceMs,
    );
  }

  private noteWritten(write: Write): void {
    const key = this.keyOf(write.key);
    const isClaimable = key && MAY_OVERLAP.includes(key) && write.key.split(':')[2] === 'task';
    if (isClaimable) this.thread.process.record({ type: 'written', key });
  }

  private noteUnanswered(write: Write): void {
    const key = this.keyOf(write.key);
    if (key) this.thread.process.record({ type: 'unanswered', key });
  }
}

interface Write {
  key: string;
  next: string;
  ttlMs: number;
}

function describe(write: Write | undefined, hasWritten: boolean | undefined, fault = '') {
  if (!write) return `reads ${fault}`;
  return hasWritten
    ? `writes ${write.key} ${write.next} ${fault}`
    : `fails to swap ${write.key} ${fault}`;
}
