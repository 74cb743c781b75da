import type { BatchLimits, Waiting } from '../shared/batcher.js';
import { chunks } from '../shared/chunks.js';
import type { ReadResult } from '../store.js';
import type { Snapshot } from './dialect.js';

export interface PendingRead extends Waiting {
  readonly keys: readonly string[];
  resolve(result: ReadResult): void;
}

export const READ_LIMITS: BatchLimits = { size: 256, concurrency: 2 };
const KEYS_PER_SELECT = 2000;

/** Answers reads of one table with as few statements as will do. `select` may be given no key. */
export async function answerReads(
  reads: readonly PendingRead[],
  select: (keys: string[]) => Promise<Snapshot>,
): Promise<void> {
  const wanted = [...new Set(reads.flatMap(({ keys }) => keys))];
  const found = new Map<string, string>();
  let now = NaN;
  for (const part of wanted.length > 0 ? chunks(wanted, KEYS_PER_SELECT) : [[]]) {
    const snapshot = await select(part);
    snapshot.values.forEach((value, key) => found.set(key, value));
    now = snapshot.now;
  }
  for (const { keys, resolve } of reads) {
    resolve({ values: keys.map((key) => found.get(key)), now });
  }
}
