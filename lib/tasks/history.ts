import { decodeRecord, type RecordFormat } from '../coordination/record-format.js';
import type { StoreSession } from '../coordination/store-session.js';
import { ignore } from '../support/contain.js';
import { KeptFailures } from './kept-failures.js';
import { decodeEntry, encodeEntry } from './state/format.js';
import {
  type OpenRun,
  type RunEnd,
  type RunEntry,
  runIdOf,
  type RunStart,
} from './state/task-state.js';
import { entryFromArray } from './state/version-1.js';

/** How many runs of each task are kept. */
const HISTORY_LENGTH = 50;
/** How many failures are kept besides, for each of those. */
const FAILURES_PER_RUN = 1 / 5;

const entryFormat: RecordFormat<RunEntry> = {
  version: 2,
  decode(stored) {
    if (!Array.isArray(stored)) return undefined;
    return stored[0] === 1 ? entryFromArray(stored) : decodeEntry(stored);
  },
};

/** A task's latest runs, in a ring of keys, so that adding one never needs a read. */
export class RunHistory {
  private kept: KeptFailures | undefined;

  constructor(
    private readonly session: StoreSession,
    private readonly baseKey: () => string,
    readonly length = HISTORY_LENGTH,
  ) {}

  /** The entries of these runs, in one read. A run whose slot has gone to another has none. */
  static async readAll(
    session: StoreSession,
    runs: readonly (readonly [history: RunHistory, number: number])[],
  ): Promise<(RunEntry | undefined)[]> {
    if (runs.length === 0) return [];
    const { values } = await session.read(runs.map(([history, number]) => history.keyOf(number)));
    return runs.map(([history, number], index) => {
      const entry = history.decode(number, values[index]);
      return entry?.start.number === number ? entry : undefined;
    });
  }

  /** The latest failed and abandoned runs of these histories, in one read and in no order. */
  static async readFailures(
    session: StoreSession,
    histories: readonly RunHistory[],
  ): Promise<RunEntry[]> {
    const keys = histories.flatMap(({ failures }) => failures.keys);
    const { values } = await session.read(keys);
    const entries = keys.flatMap((key, index) => entryIn(key, values[index]) ?? []);
    return entries.filter(({ end }) => isFailure(end));
  }

  /** `isNewest` says that no later run can have ended, which spares a look at the slot. */
  add(run: RunStart, end: RunEnd, ttlMs: number, isNewest: boolean): Promise<unknown> {
    const adding = isNewest
      ? this.session.write(this.keyOf(run.number), textOf(run, end), ttlMs)
      : this.addUnless(run, end, ttlMs, (start) => isLater(start, run));
    if (!isFailure(end) && !end.hadLostLock) return adding;
    return Promise.all([adding, this.keepIfFailure(run, end, ttlMs)]);
  }

  /** Resolves to false, and changes nothing, if the run did leave a result or has been added. */
  async addAbandoned(run: OpenRun, ttlMs: number): Promise<boolean> {
    const { isGivenUp, abandonCause } = run;
    const end = { status: 'abandoned', isGivenUp, abandonCause } as const;
    const isSame = (start: RunStart): boolean => runIdOf(start) === runIdOf(run);
    const kept = await this.addUnless(run, end, ttlMs, (one) => isSame(one) || isLater(one, run));
    if (kept) return !isSame(kept) && this.failures.addOnce(runIdOf(run), textOf(run, end), ttlMs);
    // The caller reports the run only now, so an outage at this point must not undo that.
    await this.keepIfFailure(run, end, ttlMs).catch(ignore);
    return true;
  }

  /** Resolves to the run in the slot, if that is one to keep. */
  private async addUnless(
    run: RunStart,
    end: RunEnd,
    ttlMs: number,
    isKept: (start: RunStart) => boolean,
  ): Promise<RunStart | undefined> {
    const key = this.keyOf(run.number);
    for (let current: string | undefined; ;) {
      const start = entryIn(key, current)?.start;
      if (start && isKept(start)) return start;
      const reply = await this.session.swap(key, current, textOf(run, end), ttlMs);
      if (reply.swapped) return undefined;
      current = reply.current;
    }
  }

  private get failures(): KeptFailures {
    const key = this.baseKey();
    if (this.kept?.baseKey === key) return this.kept;
    return (this.kept = new KeptFailures(this.session, key, this.length * FAILURES_PER_RUN));
  }

  /** The late result of a run replaces the failure that called it abandoned, even a success. */
  private async keepIfFailure(run: RunStart, end: RunEnd, ttlMs: number): Promise<void> {
    const { failures, session } = this;
    const text = textOf({ ...run, gaps: undefined }, end);
    const earlier = end.hadLostLock && (await this.keyOfFailure(run));
    if (earlier) await session.write(earlier, text, ttlMs);
    else if (isFailure(end)) await failures.add(text, ttlMs);
  }

  private async keyOfFailure({ owner }: RunStart): Promise<string | undefined> {
    const { keys } = this.failures;
    const { values } = await this.session.read(keys);
    return keys.find((key, index) => entryIn(key, values[index])?.start.owner === owner);
  }

  private keyOf(number: number): string {
    return `${this.baseKey()}:${number % this.length}`;
  }

  private decode(number: number, text: string | undefined): RunEntry | undefined {
    return entryIn(this.keyOf(number), text);
  }
}

export function isFailure({ status }: { readonly status: string }): boolean {
  return status === 'failed' || status === 'abandoned';
}

/** Numbers alone cannot tell, since they begin anew if the task's record is lost. */
function isLater(one: RunStart, other: RunStart): boolean {
  const firstStartOf = (run: RunStart): number => (run.interruptions?.[0] ?? run).startedAt;
  return one.number > other.number && firstStartOf(one) >= firstStartOf(other);
}

function entryIn(key: string, text: string | undefined): RunEntry | undefined {
  return text === undefined ? undefined : decodeRecord(entryFormat, key, text, 0);
}

function textOf(run: RunStart, end: RunEnd): string {
  return JSON.stringify(encodeEntry(run, end));
}
