import { messageOf } from '../../support/text.js';
import type { Recipe } from '../recipe.js';
import type { BatchLimits, Waiting } from '../shared/batcher.js';
import { Connection, type OpenSession } from '../shared/connection.js';
import { CLOCK_KEY, encodeClock } from './clock-script.js';
import { type Evaluate, type Reply, Reports, timeOf } from './reply.js';
import { groupBySlot, isCrossSlot, needsOneSlot } from './slots.js';

/** A Redis deployment, whichever client library reaches it. */
export interface RedisServer {
  readonly open: OpenSession<Evaluate>;
  /** Whether the client knows that it talks to a Cluster. Otherwise the store asks the server. */
  readonly isCluster?: boolean;
  /** What the client puts in front of every key, which counts towards the key's slot. */
  readonly keyPrefix?: string | undefined;
  /** How another thread reaches it, if one can. */
  readonly describe?: () => Recipe;
}

export const BATCH_LIMITS: BatchLimits = { size: 32, busySize: 256, concurrency: Infinity };
/** Anywhere in the message, because Redis 6 wraps the errors of a script in its own words. */
const NOT_THE_MASTER = /(^|[\s-])(READONLY|MASTERDOWN|MOVED) /;

/** Runs scripts over one connection, and learns what the server allows them. */
export class ScriptRunner {
  readonly connection: Connection<Evaluate>;
  /** How many slots one call may touch. */
  private slots: 'unknown' | 'one' | 'any';
  private askingSlots: Promise<void> | undefined;

  constructor(
    private readonly server: RedisServer,
    readonly keyPrefix: string,
  ) {
    this.connection = new Connection('Redis', server.open);
    this.slots = server.isCluster ? 'one' : 'unknown';
  }

  /** Whether the server is known to take keys of different slots in one call. */
  get takesAnySlots(): boolean {
    return this.slots === 'any';
  }

  /** Parts `items` into groups that one call each can carry, and keeps their order in a group. */
  async group<Item>(items: readonly Item[], keyOf: (item: Item) => string): Promise<Item[][]> {
    if (this.slots === 'unknown') await this.learnSlots();
    if (this.takesAnySlots) return [[...items]];
    const prefix = (this.server.keyPrefix ?? '') + this.keyPrefix;
    return groupBySlot(items, (item) => prefix + keyOf(item));
  }

  /** Passes `batch` to `send` in as few groups as the server allows. */
  sendBySlot<Item extends Waiting>(
    batch: Item[],
    keyOf: (item: Item) => string,
    send: (group: Item[]) => Promise<void>,
  ): Promise<void> {
    return this.takesAnySlots ? send(batch) : this.sendInGroups(batch, keyOf, send);
  }

  /** The server's clock in epoch milliseconds, from `reply` if its script could read it. */
  async timeOf(reply: Reply): Promise<number> {
    return timeOf(reply) ?? this.timeFromClockKey();
  }

  /** Runs the script of a batch, and has `settle` pass its reports on to the operations. */
  async runBatch(args: string[], settle: (reports: Reports) => void): Promise<void> {
    const reply = await this.evaluate(args);
    const reports = new Reports(reply, timeOf(reply) ?? (await this.timeFromClockKey()));
    settle(reports);
    for (const refusal of reports.refusals) this.learnFrom(refusal);
  }

  evaluate(args: string[]): Promise<Reply> {
    return this.connection.use((evaluate) => evaluate(args)).catch(this.fail);
  }

  private readonly fail = (error: unknown): never => {
    this.learnFrom(error);
    throw explained(error);
  };

  private learnFrom(error: unknown): void {
    if (isCrossSlot(error)) this.slots = 'one';
    // The master has been demoted, and the same address may lead to its successor by now.
    if (NOT_THE_MASTER.test(messageOf(error))) this.connection.lose(error);
  }

  private async sendInGroups<Item extends Waiting>(
    batch: Item[],
    keyOf: (item: Item) => string,
    send: (group: Item[]) => Promise<void>,
  ): Promise<void> {
    // One master's failure is not the others'.
    const sendAlone = (group: Item[]): Promise<void> =>
      send(group).catch((error) => group.forEach(({ reject }) => reject(error)));
    await Promise.all((await this.group(batch, keyOf)).map(sendAlone));
  }

  /** Callers wait for one promise, so they go on in the order in which they came. */
  private learnSlots(): Promise<void> {
    return (this.askingSlots ??= needsOneSlot((args) => this.evaluate(args), this.keyPrefix)
      .finally(() => (this.askingSlots = undefined))
      .then((needsOne) => void (this.slots = needsOne ? 'one' : 'any')));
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
}

/** Whether Redis turned a command down, which is not an outage. */
export function isRefusal(error: unknown): boolean {
  return /^(ERR|NOPERM) /.test(messageOf(error));
}

function explained(error: unknown): unknown {
  if (!messageOf(error).startsWith('MOVED ')) return error;
  return new Error(
    `${messageOf(error)}: another node of this Redis Cluster holds the key. If it has several ` +
      `masters, pass redisStore(new Cluster(nodes)) as the "store".`,
  );
}
