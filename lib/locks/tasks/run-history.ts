import type { SkipReason } from '../../support/event-types.js';
import { decodeRecord, FORMAT_VERSION, type Versioned } from '../record-format.js';
import type { Receiver, StoreSession } from '../store-session.js';
import { entryFormat } from './task-format.js';
import type { RunStart } from './task-record.js';

/** How many runs of each task are kept. */
const HISTORY_LENGTH = 50;

/** How a run ended. */
export interface RunEnd {
  readonly status: 'succeeded' | 'failed' | 'skipped' | 'abandoned';
  readonly reason?: SkipReason | undefined;
  readonly durationMs?: number | undefined;
  readonly error?: string | undefined;
  readonly output?: string | undefined;
}

export interface RunEntry extends Versioned {
  readonly start: RunStart;
  readonly end: RunEnd;
}

/** A task's latest runs, in a ring of keys, so that adding one never needs a read. */
export class RunHistory {
  constructor(
    private readonly session: StoreSession,
    private readonly baseKey: string,
  ) {}

  keyOf(runNumber: number): string {
    return `${this.baseKey}:${runNumber % HISTORY_LENGTH}`;
  }

  /** The entry in `text`, unless that slot has since gone to another run. */
  entryOf(runNumber: number, text: string | undefined): RunEntry | undefined {
    if (text === undefined) return undefined;
    const entry = decodeRecord(this.keyOf(runNumber), text, entryFormat);
    return entry.start.number === runNumber ? entry : undefined;
  }

  add(run: RunStart, end: RunEnd, ttlMs: number, receiver: Receiver<void>): void {
    const key = this.keyOf(run.number);
    this.session.call('replace', (store) => store.write(key, entryText(run, end), ttlMs), receiver);
  }

  /** Resolves to false, and changes nothing, if the run did leave a result. */
  async addAbandoned(run: RunStart, ttlMs: number): Promise<boolean> {
    const key = this.keyOf(run.number);
    const next = entryText(run, { status: 'abandoned' });
    let current: string | undefined;
    while (this.entryOf(run.number, current)?.start.owner !== run.owner) {
      const reply = await this.session.swap(key, current, next, ttlMs);
      if (reply.swapped) return true;
      current = reply.current;
    }
    return false;
  }

  /** The entries of up to `limit` runs, from number `latest` backwards. */
  async read(latest: number, limit = HISTORY_LENGTH): Promise<RunEntry[]> {
    const length = Math.min(latest, limit, HISTORY_LENGTH);
    const numbers = Array.from({ length }, (_, age) => latest - age);
    const { values } = await this.session.read(numbers.map((number) => this.keyOf(number)));
    return numbers.flatMap((number, index) => this.entryOf(number, values[index]) ?? []);
  }
}

function entryText(start: RunStart, end: RunEnd): string {
  return entryFormat.encode({ v: FORMAT_VERSION, start, end });
}
