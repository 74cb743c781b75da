// Compare-and-swap on a whole collection, with no lock for a dead or stopped process to hold.
//
// A writer appends its change to a log, naming the line that it means to replace. Every process
// replays the log by the same rule, so all agree on which of two rivals came first. When most of a
// log is outdated, a writer seals it. Nothing after the seal counts, so whoever finds one can copy
// the entries to the log with the next number, and the first copy to get that name is kept.

import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { chunks } from '../shared/chunks.js';
import { SortedEntries } from '../shared/sorted-entries.js';
import type { IndexEntry, ScoredValue } from '../store.js';
import { listDirectory, unlessRaced } from './key-directory.js';
import { LogFile, type Span } from './log-file.js';
import { makeDirectory } from './private-directory.js';

/** An entry whose value stays on the disk. */
export interface Located extends Span {
  readonly id: string;
  readonly score: number;
}

interface Change {
  readonly id: string;
  /** Where the entry's line starts. Without it, the entry must be absent. */
  readonly replaces?: number | undefined;
  readonly next?: ScoredValue | undefined;
  /** Lets the writer tell its own line from an equal one. */
  readonly token?: string;
}

type Line = Change | typeof SEAL;

const SEAL = 'sealed';
const SMALLEST_SEALED_BYTES = 1024 * 1024;
const LINES_PER_WRITE = 100;

/** One log of a collection, replayed as far as this process has read it. */
export class CollectionLog {
  readonly entries = new SortedEntries<Located>();
  private readonly file: LogFile<Line>;
  private liveBytes = 0;
  private isSealed = false;

  private constructor(
    private readonly directory: string,
    private readonly number: number,
  ) {
    this.file = new LogFile(`${directory}/${number}.log`);
  }

  /** Opens the latest log in `directory`, and starts one if there is none. */
  static open(directory: string): CollectionLog {
    for (;;) {
      const number = latestNumber(directory);
      if (number === 0) {
        publish(directory, 1, []);
        continue;
      }
      const log = unlessRaced(() => new CollectionLog(directory, number));
      // A process that stalled while copying may have put back a log that was outdated long ago.
      if (log && latestNumber(directory) === number) return log;
      log?.close();
    }
  }

  /** Reads what is new, and says whether this log is still the one in use. */
  catchUp(): boolean {
    if (this.file.isDeleted) return false;
    this.replay();
    if (this.isSealed && latestNumber(this.directory) === this.number) {
      publish(this.directory, this.number + 1, this.copies());
    }
    return !this.isSealed;
  }

  load(entry: Located): IndexEntry {
    const { value } = (this.file.lineAt(entry) as Change).next!;
    return { id: entry.id, value, score: entry.score };
  }

  /** Changes the entry of `id` if nobody has since the log was last read, and says whether it did. */
  replace(id: string, next: ScoredValue | undefined): boolean {
    if (this.file.size > Math.max(SMALLEST_SEALED_BYTES, this.liveBytes * 3)) {
      this.file.append(SEAL);
      return false;
    }
    const token = randomUUID();
    const replaces = this.entries.get(id)?.start;
    this.file.append({
      id,
      replaces,
      next: next && { value: next.value, score: next.score },
      token,
    });
    return this.replay(token);
  }

  close(): void {
    this.file.close();
  }

  /** Applies the unread lines, and says whether the one with `token` took effect. */
  private replay(token?: string): boolean {
    let isApplied = false;
    for (const [line, span] of this.isSealed ? [] : this.file.unread()) {
      if (line === SEAL) {
        this.isSealed = true;
        break;
      }
      if (this.apply(line, span) && line.token === token) isApplied = true;
    }
    return isApplied;
  }

  private apply({ id, replaces, next }: Change, { start, length }: Span): boolean {
    const previous = this.entries.get(id);
    if (previous?.start !== replaces) return false;
    this.entries.set(id, next && { id, score: next.score, start, length });
    this.liveBytes += (next ? length : 0) - (previous?.length ?? 0);
    return true;
  }

  private *copies(): Generator<string> {
    for (const part of chunks(this.entries.list({ limit: Infinity }), LINES_PER_WRITE)) {
      const changes = part
        .map((entry) => this.load(entry))
        .map(({ id, ...next }) => ({ id, next }));
      yield changes.map((change) => `${JSON.stringify(change)}\n`).join('');
    }
  }
}

function latestNumber(directory: string): number {
  const logs = listDirectory(directory).filter((name) => /^[1-9]\d*\.log$/.test(name));
  return Math.max(0, ...logs.map((name) => parseInt(name)));
}

/** Creates a log unless another process has, and removes the files that it outdates. */
function publish(directory: string, number: number, texts: Iterable<string>): void {
  const draft = `${directory}/${number}.${randomUUID()}.draft`;
  makeDirectory(directory);
  try {
    withFile(draft, 'wx', (descriptor) => {
      for (const text of texts) fs.writeFileSync(descriptor, text);
      // A power failure must not find the old log gone and the new one unwritten.
      fs.fsyncSync(descriptor);
    });
    // Unlike a rename, a link never replaces a file.
    unlessRaced(() => fs.linkSync(draft, `${directory}/${number}.log`));
  } finally {
    fs.rmSync(draft, { force: true });
  }
  withFile(directory, 'r', fs.fsyncSync);
  const latest = latestNumber(directory);
  for (const name of listDirectory(directory)) {
    const isOutdated = parseInt(name) <= latest && name !== `${latest}.log`;
    if (isOutdated) fs.rmSync(`${directory}/${name}`, { force: true });
  }
}

function withFile(path: string, flags: string, use: (descriptor: number) => void): void {
  const descriptor = fs.openSync(path, flags, 0o600);
  try {
    use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
