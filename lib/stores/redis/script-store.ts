import { Batcher } from '../shared/batcher.js';
import { chunks } from '../shared/chunks.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';
import { CLOCK_KEY } from './clock-script.js';
import { dataRisks } from './durability.js';
import { KeyChange, encode, type Operation, settle } from './script.js';
import { ScriptIndex } from './script-index.js';
import { BATCH_LIMITS, isRefusal, type RedisServer, ScriptRunner } from './script-runner.js';

const KEYS_PER_READ = 2000;

/** Sends the operations of one event-loop turn as one script call. */
export class ScriptStore implements SchedulingStore {
  readonly scope = 'cluster';
  readonly index: ScriptIndex;
  private readonly runner: ScriptRunner;
  private readonly batcher = new Batcher<Operation>(BATCH_LIMITS, (batch) =>
    this.runner.sendBySlot(batch, firstKeyOf, (group) => this.sendTogether(group)),
  );

  constructor(
    readonly name: string,
    server: RedisServer,
    keyPrefix = '',
  ) {
    this.runner = new ScriptRunner(server, keyPrefix);
    this.index = new ScriptIndex(this.runner);
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    if (keys.length === 0) return this.readNothing();
    const size = this.runner.takesAnySlots ? KEYS_PER_READ : 1;
    return keys.length <= size ? this.readTogether(keys) : this.readInParts(chunks(keys, size));
  }

  swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    return new Promise((resolve, reject) => {
      this.batcher.add(new KeyChange('swap', key, expected, next, ttlMs, resolve, reject));
    });
  }

  write(key: string, next: string, ttlMs: number): Promise<void> {
    return new Promise((done, reject) => {
      const resolve = (): void => done();
      this.batcher.add(new KeyChange('write', key, undefined, next, ttlMs, resolve, reject));
    });
  }

  dataRisks(): Promise<string[]> {
    return dataRisks(this.runner);
  }

  unref(): void {
    this.runner.connection.unref();
  }

  async close(): Promise<void> {
    const batchers = [this.batcher, this.index.batcher];
    for (const batcher of batchers) batcher.flush();
    await this.runner.connection.drain();
    // Operations of this turn would otherwise reopen the connection behind our back.
    for (const batcher of batchers) batcher.rejectWaiting(new Error('The Redis store was closed.'));
    this.runner.connection.close();
  }

  private readTogether(keys: readonly string[]): Promise<ReadResult> {
    return new Promise((resolve, reject) =>
      this.batcher.add({ kind: 'read', keys, resolve, reject }),
    );
  }

  private async readInParts(parts: readonly string[][]): Promise<ReadResult> {
    const results = await Promise.all(parts.map((part) => this.readTogether(part)));
    return { values: results.flatMap(({ values }) => values), now: results[0]!.now };
  }

  private async readNothing(): Promise<ReadResult> {
    try {
      return await this.readTogether([]);
    } catch (error) {
      // Some services refuse a script without a key. Always naming one would break narrow ACLs.
      if (!isRefusal(error)) throw error;
      return { values: [], now: (await this.readTogether([CLOCK_KEY])).now };
    }
  }

  private sendTogether(batch: Operation[]): Promise<void> {
    const args = encode(batch, this.runner.keyPrefix);
    return this.runner.runBatch(args, (reports) => settle(batch, reports));
  }
}

function firstKeyOf(operation: Operation): string {
  return operation.kind === 'read' ? (operation.keys[0] ?? '') : operation.key;
}
