import { openServer } from '../../stores/open-recipe.js';
import type { Recipe } from '../../stores/recipe.js';
import { Connection } from '../../stores/shared/connection.js';
import type { SchedulingStore } from '../../stores/store.js';
import { ignore } from '../../support/contain.js';

/**
 * What extends the locks that BullMQ has on one worker's jobs: the arguments of an EVAL, or SQL and
 * its values, to which the time is added.
 */
export type Extension = readonly string[];

interface Server {
  run(extension: Extension): Promise<unknown>;
  close(): unknown;
}

/** For the stall thread, a queue's database as a store in which each sign of life is an `extension`. */
export async function openJobLocks(recipe: Recipe, extension: Extension): Promise<SchedulingStore> {
  const server = await (recipe.driver === 'pg' ? onPostgres(recipe.options) : onRedis(recipe));
  const write = async (): Promise<void> => void (await server.run(extension));
  return {
    name: 'BullMQ',
    scope: 'cluster',
    read: async (keys) => ({ values: keys.map(() => undefined), now: Date.now() }),
    async swap() {
      const now = Date.now();
      await write();
      return { swapped: true, now };
    },
    write,
    close: async () => void (await server.close()),
  };
}

async function onRedis(recipe: Recipe): Promise<Server> {
  const connection = new Connection('Redis', (await openServer(recipe)).open);
  return {
    run: (args) => connection.use((evaluate) => evaluate([...args])),
    close: () => connection.close(),
  };
}

async function onPostgres(options: object): Promise<Server> {
  const { Pool } = (await import('pg')).default;
  // The pool hangs up by itself once it is idle.
  const pool = new Pool({ ...options, min: 0, idleTimeoutMillis: 5000 }).on('error', ignore);
  return { run: ([sql, ...values]) => pool.query(sql!, [...values, Date.now()]), close: ignore };
}
