import { hash } from 'node:crypto';
import { statSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { SchedulingError } from '../../support/errors.js';
import { readText } from '../../support/options.js';
import { nextTurn } from '../../support/slices.js';
import { withRecipe } from '../recipe.js';
import { chunks } from '../shared/chunks.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';
import { FileIndex } from './file-index.js';
import { discard, KeyDirectory, listDirectory, type Version } from './key-directory.js';
import { ensurePrivateDirectory } from './private-directory.js';

const SWEEP_EVERY_MS = 10 * 60_000;
const KEYS_PER_TURN = 200;
const MOST_ATTEMPTS = 1000;

// The calls are synchronous: each takes microseconds on a local disk, far less than a trip through
// the thread pool, and operations keep their order for free.
class FileStore implements SchedulingStore {
  readonly name = 'file';
  readonly scope = 'host';
  readonly index: FileIndex;
  private readonly keys: string;
  private readonly scratch: string;
  private readonly sweepMarker: string;
  private sweeping: Promise<void> | undefined;

  constructor(private readonly directory: string) {
    this.keys = `${directory}/keys-v1`;
    this.scratch = `${directory}/scratch-v1`;
    this.sweepMarker = `${directory}/swept-v1`;
    this.index = new FileIndex(directory);
  }

  /** Also runs before each operation, since a cleaner of temporary files can strike at any time. */
  validate(): void {
    ensurePrivateDirectory(this.directory);
    ensurePrivateDirectory(this.keys);
  }

  async read(keys: readonly string[]): Promise<ReadResult> {
    this.validate();
    const values: (string | undefined)[] = [];
    for (const part of chunks(keys, KEYS_PER_TURN)) {
      if (values.length > 0) await nextTurn();
      values.push(...part.map((key) => look(this.directoryOf(key)).value));
    }
    return { values, now: Date.now() };
  }

  async swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    return this.change(key, next, ttlMs, (current) => current === expected);
  }

  async write(key: string, value: string, ttlMs: number): Promise<void> {
    this.change(key, value, ttlMs, () => true);
  }

  /** Waits for a sweep, or a directory that only short-lived processes use would never get one. */
  async close(): Promise<void> {
    this.index.close();
    await this.sweeping;
  }

  private change(
    key: string,
    next: string,
    ttlMs: number,
    accepts: (current: string | undefined) => boolean,
  ): SwapResult {
    this.validate();
    this.sweepIfDue();
    const directory = this.directoryOf(key);
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const { version, value: current } = look(directory);
      const now = Date.now();
      if (!accepts(current)) return { swapped: false, current, now };
      if (directory.replace(version, next, now + ttlMs)) return { swapped: true, now };
    }
    throw new Error(`Cannot write "${key}". Does another program keep files in ${this.keys}?`);
  }

  /** Hashed, because file names are short and may ignore case. */
  private directoryOf(key: string): KeyDirectory {
    return new KeyDirectory(`${this.keys}/${hash('sha256', key)}`, this.scratch);
  }

  private sweepIfDue(): void {
    if (this.sweeping !== undefined || isRecent(this.sweepMarker)) return;
    writeFileSync(this.sweepMarker, new Date().toISOString(), { mode: 0o600 });
    this.sweeping = outsideContext(() => this.sweep())
      // Expired keys are absent whether swept or not, and the next sweep tries again.
      .catch(ignore)
      .finally(() => (this.sweeping = undefined));
  }

  private async sweep(): Promise<void> {
    for (const name of listDirectory(this.scratch)) {
      const path = `${this.scratch}/${name}`;
      if (!isRecent(path)) discard(path, this.scratch);
    }
    for (const part of chunks(listDirectory(this.keys), KEYS_PER_TURN)) {
      await nextTurn();
      for (const name of part.filter((entry) => /^[\da-f]{64}$/.test(entry))) {
        new KeyDirectory(`${this.keys}/${name}`, this.scratch).sweep(Date.now());
      }
    }
  }
}

/** The current version of a key, and its value unless that has expired or was lost. */
function look(directory: KeyDirectory): { version?: Version; value?: string } {
  let version = directory.current();
  while (version !== undefined && version.expiresAt > Date.now()) {
    const value = directory.valueOf(version);
    if (value !== undefined) return { version, value };
    const latest = directory.current();
    if (latest?.name === version.name) break;
    version = latest;
  }
  return { version };
}

function isRecent(path: string): boolean {
  const changedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? -Infinity;
  return Math.abs(Date.now() - changedAt) < SWEEP_EVERY_MS;
}

/**
 * Keeps everything in files under `directory`, for the processes of one user on one host. The
 * directory is created if need be, and must be on a local disk.
 */
export function fileStore(directory: string): SchedulingStore {
  const path = resolve(readText('The directory of fileStore()', directory));
  if (process.platform === 'win32') {
    throw new SchedulingError(
      'STORE_UNSUPPORTED',
      'fileStore() relies on POSIX renames, which Windows lacks. Use WSL or another store.',
    );
  }
  return withRecipe(new FileStore(path), () => ({ driver: 'node:fs', directory: path }));
}
