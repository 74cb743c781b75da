import { messageOf } from '../../support/text.js';
import { Batcher } from '../shared/batcher.js';
import { chunks } from '../shared/chunks.js';
import { Connection, type OpenSession } from '../shared/connection.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';
import { CLOCK_KEY, encodeClock } from './clock-script.js';
import { Change, encode, type Operation, type Reply, settle, timeOf } from './script.js';
import { groupBySlot, isCrossSlot, needsOneSlot } from './slots.js';

/** Sends EVAL with these arguments. */
export type Evaluate = (args: string[]) => Promise<Reply>;

/** A Redis deployment, whichever client library reaches it. */
export interface RedisServer {
  readonly open: OpenSession<Evaluate>;
  /** Whether the client knows that it talks to a Cluster. Otherwise the store asks the server. */
  readonly isCluster?: boolean;
  /** What the client puts in front of every key, which counts towards the key's slot. */
  readonly keyPrefix?: string | undefined;
}

const LIMITS = { size: 32, busySize: 256, concurrency: Infinity };
const KEYS_PER_READ = 2000;
/** Anywhere in the message, because Redis 6 wraps the errors of a script in its own words. */
const NOT_THE_MASTER = /(^|[\s-])(READONLY|MASTERDOWN|MOVED) /;

/** Sends the operations of one event-loop turn as one script call. */
export class ScriptStore implements SchedulingStore {
  readonly scope = 'cluster';
  private readonly connection: Connection<Evaluate>;
  private readonly batcher = new Batcher<Operation>(LIMITS, (batch) => this.send(batch));
  /** How many slots one call may touch. */
  private slots: 'unknown' | 'one' | 'any';
  private askingSlots: Promise<boolean> | undefined;

  constructor(
    readonly name: string,
    private readonly server: RedisServer,
    private readonly keyPrefix = '',
  ) {
    this.connection = new Connection('Redis', server.open);
    this.slots = server.isCluster ? 'one' : 'unknown';
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    if (keys.length === 0) return this.readNothing();
    const size = this.slots === 'any' ? KEYS_PER_READ : 1;
    return keys.length <= size ? this.readTogether(keys) : this.readInParts(chunks(keys, size));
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

  private async readInParts(parts: readonly string[][]): Promise<ReadResult> {
    const results = await Promise.all(parts.map((part) => this.readTogether(part)));
    return { values: results.flatMap(({ values }) => values), now: results[0]!.now };
  }

  private async readNothing(): Promise<ReadResult> {
    try {
      return await this.readTogether([]);
    } catch (error) {
      // Some services refuse a script without a key. Always naming one would break narrow ACLs.
      if (!/^(ERR|NOPERM) /.test(messageOf(error))) throw error;
      return { values: [], now: (await this.readTogether([CLOCK_KEY])).now };
    }
  }

  private async send(batch: Operation[]): Promise<void> {
    if (this.slots === 'unknown') {
      // Batches that wait for one promise go on in the order in which they came.
      this.askingSlots ??= needsOneSlot((args) => this.evaluate(args), this.keyPrefix);
      try {
        this.slots = (await this.askingSlots) ? 'one' : 'any';
      } finally {
        this.askingSlots = undefined;
      }
    }
    if (this.slots === 'any') return this.sendTogether(batch);
    const groups = groupBySlot(batch, (this.server.keyPrefix ?? '') + this.keyPrefix);
    // One master's failure is not the others'.
    const sendAlone = (group: Operation[]): Promise<void> =>
      this.sendTogether(group).catch((error) => group.forEach(({ reject }) => reject(error)));
    await Promise.all(groups.map(sendAlone));
  }

  private async sendTogether(batch: Operation[]): Promise<void> {
    const reply = await this.evaluate(encode(batch, this.keyPrefix));
    const now = timeOf(reply) ?? (await this.timeFromClockKey());
    for (const refusal of settle(batch, reply, now)) this.learnFrom(refusal);
  }

  private async timeFromClockKey(): Promise<number> {
    try {
      return Number(await this.evaluate(encodeClock(this.keyPrefix)));
    } catch (cause) {
      throw new Error(
        `Redis does not let scripts call TIME, and the key "${this.keyPrefix + CLOCK_KEY}" did ` +
          `not tell the time either: ${messageOf(cause)}`,
        { cause },
      );
    }
  }

  private async evaluate(args: string[]): Promise<Reply> {
    try {
      return await this.connection.use((evaluate) => evaluate(args));
    } catch (error) {
      this.learnFrom(error);
      throw explained(error);
    }
  }

  private learnFrom(error: unknown): void {
    if (isCrossSlot(error)) this.slots = 'one';
    // The master has been demoted, and the same address may lead to its successor by now.
    if (NOT_THE_MASTER.test(messageOf(error))) this.connection.lose(error);
  }
}

function explained(error: unknown): unknown {
  if (!messageOf(error).startsWith('MOVED ')) return error;
  return new Error(
    `${messageOf(error)}: another node of this Redis Cluster holds the key. If it has several ` +
      `masters, pass redisStore(new Cluster(nodes)) as the "store".`,
  );
}
