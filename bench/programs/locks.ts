import { setTimeout as sleep } from 'node:timers/promises';
import { type Locker, type LockerOptions, openLocker } from './shared/lockers.js';
import { keepCalling, sharedNow } from './shared/meters.js';
import { irregularTexts, seededRandom } from './shared/random.js';
import { serve } from './shared/serve.js';

export type LocksProgram = typeof open;
export type KeyShape = keyof typeof KEYS;

/** One waiter's hold on the lock, in `sharedNow()` time. */
export interface Turn {
  readonly askedAt: number;
  readonly gotAt: number;
  readonly leftAt: number;
}

export interface Contest {
  readonly waiters: readonly string[];
  readonly until: number;
  readonly holdMs: number;
  readonly longestPauseMs: number;
}

const TEXTS_PER_CALLER = 8;

/** No two callers ever share a key, so every attempt must succeed. */
const KEYS = {
  'a key per caller': () => (caller: number) => `order:${caller}`,
  'fresh keys': () => {
    let used = 0;
    return () => `order:${used++}`;
  },
  'long irregular keys': (callers: number) => {
    const texts = irregularTexts(callers * TEXTS_PER_CALLER);
    const turns = new Uint32Array(callers);
    return (caller: number) =>
      texts[caller * TEXTS_PER_CALLER + (turns[caller]!++ % TEXTS_PER_CALLER)]!;
  },
};

interface LocksOptions extends LockerOptions {
  readonly callers?: number;
  readonly keys?: KeyShape;
  /** How many clients the waiters of a contest are spread over, each with its own connection. */
  readonly replicas?: number;
}

async function open(options: LocksOptions) {
  const { callers = 1, keys = 'a key per caller', replicas = 1 } = options;
  const lockers: Locker[] = [];
  while (lockers.length < replicas) lockers.push(await openLocker(options));
  const locker = lockers[0]!;
  const keyFor = KEYS[keys](callers);

  async function takeTurns(index: number, { waiters, until, holdMs, longestPauseMs }: Contest) {
    const waiter = waiters[index]!;
    const random = seededRandom(waiter);
    const turns: Turn[] = [];
    while (sharedNow() < until) {
      const askedAt = sharedNow();
      const lock = await lockers[index % replicas]!.waitForLock!('contested');
      if (!lock) throw new Error(`Waiter ${waiter} timed out.`);
      const gotAt = sharedNow();
      await sleep(holdMs);
      turns.push({ askedAt, gotAt, leftAt: sharedNow() });
      await lock.release();
      if (longestPauseMs > 0) await sleep(random.between(1, longestPauseMs));
    }
    return turns;
  }

  return {
    /** Whether a held key is refused. */
    async excludes() {
      const [first, second] = [await locker.tryLock('probe'), await locker.tryLock('probe')];
      await first?.release();
      return Boolean(first && !second);
    },

    async lockAndRelease(ms: number) {
      let refused = 0;
      const throughput = await keepCalling({ callers, ms }, async (caller) => {
        const lock = await locker.tryLock(keyFor(caller));
        if (lock) await lock.release();
        else refused++;
      });
      return { ...throughput, refused };
    },

    contend: (contest: Contest) =>
      Promise.all(contest.waiters.map((_, index) => takeTurns(index, contest))),
  };
}

serve(open);
