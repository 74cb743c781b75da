import calculateSlot from 'cluster-key-slot';
import { messageOf } from '../../support/text.js';
import { Batcher } from '../shared/batcher.js';
import { chunks } from '../shared/chunks.js';
import { Connection, type OpenSession } from '../shared/connection.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';
import { Change, encode, type Operation, type Reply, settle } from './script.js';

/** Sends EVAL with these arguments. */
export type Evaluate = (args: string[]) => Promise<Reply>;

/** A Redis deployment, whichever client library reaches it. */
export interface RedisServer {
  readonly open: OpenSession<Evaluate>;
  /** Present for a Cluster, where a call may only touch one slot. */
  readonly cluster?: { readonly keyPrefix: string } | undefined;
}

const LIMITS = { size: 32, busySize: 256, concurrency: Infinity };
const KEYS_PER_READ = 2000;

/** Sends the operations of one event-loop turn as one script call. */
export class ScriptStore implements SchedulingStore {
  readonly scope = 'cluster';
  private readonly connection: Connection<Evaluate>;
  private readonly batcher: Batcher<Operation>;

  constructor(
    readonly name: string,
    private readonly server: RedisServer,
    private readonly keyPrefix = '',
  ) {
    this.connection = new Connection('Redis', server.open);
    this.batcher = new Batcher(LIMITS, (batch) =>
      server.cluster ? this.sendBySlot(batch) : this.send(batch),
    );
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    const isOneCall = keys.length <= (this.server.cluster ? 1 : KEYS_PER_READ);
    return isOneCall ? this.readTogether(keys) : this.readInParts(keys);
  }

  swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    return new Promise((resolve, reject) => {
      this.batcher.add(new Change('swap', key, expected, next, ttlMs, resolve, reject));
    });
  }

  write(key: string, next: string, ttlMs: number): Promise<void> {
    return new Promise((done, reject) => {
      const resolve = (): void => done();
      this.batcher.add(new Change('write', key, undefined, next, ttlMs, resolve, reject));
    });
  }

  unref(): void {
    this.connection.unref();
  }

  async close(): Promise<void> {
    this.batcher.flush();
    await this.connection.drain();
    // Operations of this turn would otherwise reopen the connection behind our back.
    this.batcher.rejectWaiting(new Error('The Redis store was closed.'));
    this.connection.close();
  }

  private readTogether(keys: readonly string[]): Promise<ReadResult> {
    return new Promise((resolve, reject) =>
      this.batcher.add({ kind: 'read', keys, resolve, reject }),
    );
  }

  private async readInParts(keys: readonly string[]): Promise<ReadResult> {
    const size = this.server.cluster ? 1 : KEYS_PER_READ;
    const parts = await Promise.all(chunks(keys, size).map((part) => this.readTogether(part)));
    return { values: parts.flatMap((part) => part.values), now: parts[0]!.now };
  }

  private send(batch: Operation[]): Promise<void> {
    return this.connection
      .use((evaluate) => evaluate(encode(batch, this.keyPrefix)))
      .then((reply) => settle(batch, reply), this.fail);
  }

  private readonly fail = (error: unknown): never => {
    // The master has been demoted, and the same address may lead to its successor by now.
    if (messageOf(error).startsWith('READONLY')) this.connection.lose(error);
    throw error;
  };

  private async sendBySlot(batch: Operation[]): Promise<void> {
    const groups = new Map<number, Operation[]>();
    for (const operation of batch) {
      const key = operation.kind === 'read' ? (operation.keys[0] ?? '') : operation.key;
      const slot = calculateSlot(this.server.cluster!.keyPrefix + this.keyPrefix + key);
      if (groups.has(slot)) groups.get(slot)!.push(operation);
      else groups.set(slot, [operation]);
    }
    // One master's failure is not the others'.
    const sendAlone = (group: Operation[]): Promise<void> =>
      this.send(group).catch((error: unknown) => group.forEach(({ reject }) => reject(error)));
    await Promise.all([...groups.values()].map(sendAlone));
  }
}
