import { decodeRecord, type RecordFormat, type Versioned } from '../coordination/record-format.js';
import type { StoreSession } from '../coordination/store-session.js';
import type { SkipReason } from '../support/event-types.js';
import { type OpenRun, runIdOf, type RunStart } from './state/task-state.js';
import { entryFromArray, entryToArray } from './state/version-1.js';

/** How many runs of each task are kept. */
const HISTORY_LENGTH = 50;

/** How a run ended. */
export interface RunEnd {
  readonly status: 'succeeded' | 'failed' | 'skipped' | 'abandoned';
  readonly reason?: SkipReason | undefined;
  /** For an abandoned run, whether it had been resumed as often as it may. */
  readonly isGivenUp?: boolean | undefined;
  readonly durationMs?: number | undefined;
  readonly error?: string | undefined;
  readonly output?: string | undefined;
}

export interface RunEntry extends Versioned<2> {
  readonly start: RunStart;
  readonly end: RunEnd;
}

/** How an entry is to be stored, which follows from the state of its task. */
export interface EntryTerms {
  readonly ttlMs: number;
  readonly isSharedWithVersion1: boolean;
}

const entryFormat: RecordFormat<RunEntry> = {
  version: 2,
  decode: (stored) => (Array.isArray(stored) ? entryFromArray(stored) : (stored as RunEntry)),
};

/** A task's latest runs, in a ring of keys, so that adding one never needs a read. */
export class RunHistory {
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

  add(run: RunStart, end: RunEnd, terms: EntryTerms): Promise<void> {
    return this.session.write(this.keyOf(run.number), textOf(run, end, terms), terms.ttlMs);
  }

  /** Resolves to false, and changes nothing, if the run did leave a result or has been added. */
  async addAbandoned(run: OpenRun, terms: EntryTerms): Promise<boolean> {
    const next = textOf(run, { status: 'abandoned', isGivenUp: run.isGivenUp }, terms);
    let current: string | undefined;
    const isThere = (entry?: RunEntry): boolean =>
      entry !== undefined && runIdOf(entry.start) === runIdOf(run);
    while (!isThere(this.decode(run.number, current))) {
      const reply = await this.session.swap(this.keyOf(run.number), current, next, terms.ttlMs);
      if (reply.swapped) return true;
      current = reply.current;
    }
    return false;
  }

  private keyOf(number: number): string {
    return `${this.baseKey()}:${number % this.length}`;
  }

  private decode(number: number, text: string | undefined): RunEntry | undefined {
    return text === undefined ? undefined : decodeRecord(entryFormat, this.keyOf(number), text, 0);
  }
}

function textOf(run: RunStart, end: RunEnd, { isSharedWithVersion1 }: EntryTerms): string {
  const { owner, id, number, scheduledAt, startedAt, host, pid, trigger, gaps, interruptions } =
    run;
  const start = {
    owner,
    id,
    number,
    scheduledAt,
    startedAt,
    host,
    pid,
    trigger,
    gaps,
    interruptions,
  };
  const entry: RunEntry = { v: 2, start, end };
  return JSON.stringify(isSharedWithVersion1 ? entryToArray(entry) : entry);
}
