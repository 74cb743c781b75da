import type { Queue, Worker } from 'bullmq';
import { commandsOf, isRedis } from './bull-layout.js';
import type { LineStore } from './line-store.js';
import { PostgresLines } from './postgres-lines.js';
import { RedisLines } from './redis-lines.js';

const opened = new WeakMap<Queue | Worker, LineStore>();

/** The lines of a queue, over the connection of a `Queue` or `Worker`. It throws on an unknown BullMQ. */
export function openLines(owner: Queue | Worker): LineStore {
  if (!opened.has(owner)) {
    const commands = commandsOf(owner);
    const isOnRedis = isRedis(commands);
    opened.set(
      owner,
      isOnRedis ? new RedisLines(owner, commands) : new PostgresLines(owner, commands),
    );
  }
  return opened.get(owner)!;
}
