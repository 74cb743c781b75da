import type { Queue, Worker } from 'bullmq';
import { digest } from '../../coordination/keys.js';
import type { Extension } from '../../coordination/stall/job-locks.js';
import type { Recipe } from '../../stores/recipe.js';
import { isIoredisClient, serverBehind } from '../../stores/redis/ioredis-server.js';
import { isNodeRedisClient, nodeRedisServer } from '../../stores/redis/node-redis-server.js';
import {
  connectionOf,
  type RedisClient,
  type RedisCommands,
  scriptOf,
  unknownLayout,
} from './bull-layout.js';
import { type Batch, type Fetcher, LineStore, type Reply } from './line-store.js';
import { CLEAR_SCRIPT, EXTEND_SCRIPT, LINES_SCRIPT } from './redis-script.js';

type Call = readonly unknown[];

/** The keys and fields that our script shares with BullMQ's, and how it must find them used. */
const KNOWN_KEYS = ['wait', 'active', 'delayed', 'prioritized', 'meta', 'marker'];
const KNOWN_FETCH = ['"RPOPLPUSH"', '"ZPOPMIN"', '0x1000', "':lock'", '"ats"', '"concurrency"'];

/** A script of ours, on the connection of a queue or worker. */
export class RedisScript {
  private readonly name: string;
  client: RedisClient | undefined;

  constructor(
    private readonly owner: Queue | Worker,
    private readonly lua: string,
    private readonly numberOfKeys = 1,
  ) {
    this.name = `scheduling:${digest(lua)}`;
  }

  async run(args: unknown[]): Promise<unknown> {
    const { name, lua, numberOfKeys } = this;
    if (!this.client) {
      this.client = await connectionOf(this.owner).client;
      this.client.defineCommand(name, { lua, numberOfKeys });
    }
    const { client } = this;
    return client.runCommand
      ? client.runCommand(name, args)
      : Reflect.get(client, name).call(client, args);
  }
}

export class RedisLines extends LineStore<Call> {
  protected readonly keepsOrder = true;
  private readonly script: RedisScript;
  private readonly prefix: string;

  constructor(
    private readonly owner: Queue | Worker,
    private readonly commands: RedisCommands,
  ) {
    super();
    this.prefix = owner.toKey('');
    const [fetch, finish] = [scriptOf(owner, 'moveToActive'), scriptOf(owner, 'moveToFinished')];
    const isKnown =
      /^[56]\./.test(commands.version) &&
      KNOWN_KEYS.every((key) => owner.keys[key] === this.prefix + key) &&
      KNOWN_FETCH.every((text) => fetch.lua.includes(text));
    if (!isKnown) {
      throw unknownLayout(owner, `a layout of its keys that is new (${commands.version})`);
    }
    const bull = `local bull = { fetch = ${embedded(fetch)}, finish = ${embedded(finish)} }`;
    this.script = new RedisScript(owner, bull + LINES_SCRIPT);
  }

  serve(fetcher: Fetcher): void {
    const { commands } = this;
    const exec = commands.execCommand.bind(commands);
    this.fetcher = fetcher;
    commands.execCommand = (client, name, call) => {
      if (name === 'moveToActive') return this.ask('fetches', call);
      const review = name === 'moveToFinished' ? fetcher.finishing(call) : undefined;
      return review ? this.ask('finishes', { call, review }) : exec(client, name, call);
    };
  }

  recipe(): Recipe {
    const { raw } = this.script.client as { raw?: unknown };
    const client = raw ?? this.script.client;
    if (isIoredisClient(client)) return serverBehind(client).describe!();
    if (isNodeRedisClient(client)) return nodeRedisServer(client).describe!();
    throw new Error('another thread can open only clients of ioredis and node-redis');
  }

  extensionOf(tokenStart: string, lockMs: number): Extension {
    return [EXTEND_SCRIPT, '1', this.owner.keys.active!, this.prefix, tokenStart, String(lockMs)];
  }

  async clear(): Promise<void> {
    const script = new RedisScript(this.owner, CLEAR_SCRIPT);
    let cursor = '0';
    do cursor = String(await script.run([this.owner.keys.meta, this.prefix, cursor]));
    while (cursor !== '0');
  }

  protected async exchange(terms: object, batch: Batch<Call>): Promise<Reply> {
    const args: unknown[] = [this.owner.keys.meta, 'the request'];
    const fetches = batch.fetches.map((call, n) => changesOf(call, batch.fetches[n - 1], args));
    const finishes = batch.finishes.map(({ call, review }, n) => {
      return { review, changes: changesOf(call, batch.finishes[n - 1]?.call, args) };
    });
    args[1] = JSON.stringify({
      ...terms,
      prefix: this.prefix,
      steps: batch.steps,
      finishes,
      fetches,
    });
    return JSON.parse(String(await this.script.run(args))) as Reply;
  }
}

function embedded({ lua, keyCount }: ReturnType<typeof scriptOf>): string {
  return `{ keys = {}, args = {}, keyCount = ${keyCount}, run = function(KEYS, ARGV)\n${lua}\nend }`;
}

/** Adds to `args` what differs from the call before, and lists where each belongs and where it is. */
function changesOf(call: Call, before: Call = [], args: unknown[]): number[] {
  const changes: number[] = [];
  for (let index = 0; index < call.length; index++) {
    if (index < before.length && call[index] === before[index]) continue;
    changes.push(index + 1, args.push(call[index] ?? '') - 1);
  }
  return changes;
}
