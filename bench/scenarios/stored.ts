import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '../../test/support/postgres-server.js';
import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  type Metric,
  OURS,
  pipeliningChoices,
  type Scenario,
} from '../harness/scenario.js';
import type { Library, StoredProgram } from '../programs/stored.js';
import { CONCURRENCY, type Place } from '../programs/stored/keeper.js';
import { CPU_EACH, RATE, rateMetrics, sampleOf, warmedUp } from './shared/throughput.js';

interface Side {
  readonly name: string;
  readonly library: Library;
  readonly isPipelined?: boolean;
}

/** A store, the libraries that can use it, and how far ahead of them we aim to be. */
interface Arena {
  readonly title: string;
  readonly store: Place['store'];
  readonly sides: readonly Side[];
  readonly metrics: readonly Metric[];
  readonly due: number;
  /** The URL of an empty store. */
  emptyStore(): Promise<string>;
}

const US: Side = { name: OURS, library: 'ours' };
const MEMORY: Metric = {
  key: 'bytes',
  label: 'Redis bytes each, before its run',
  better: 'lower',
  targets: [{ ratio: 2 }],
};

export const stored: Scenario = {
  name: 'stored',
  title: 'Stored schedules',
  method:
    "Each tenant gets a cron schedule with a zone and a little data. The peers are BullMQ's job " +
    "schedulers and pg-boss's schedules. A backlog is timed from the start of one worker process " +
    `until the last handler is called, with ${CONCURRENCY} runs at a time, or for pg-boss four ` +
    'batches of as many. Postgres keeps its default durability, and each library its default pool.',
  tables: ['ratios'],
  cases: (bench) =>
    [redisArena(bench), postgresArena(bench)].flatMap((arena) => [
      setCase(bench, arena),
      drainCase(bench, arena),
    ]),
};

function redisArena({ redis, size }: Bench): Arena {
  const peers = pipeliningChoices('BullMQ').map((peer): Side => ({ ...peer, library: 'bullmq' }));
  return {
    title: 'Redis',
    store: 'redis',
    sides: [US, ...peers],
    metrics: rateMetrics(8),
    due: size(100_000, 1000),
    emptyStore: async () => redis.url,
  };
}

function postgresArena({ size, defer }: Bench): Arena {
  let server: ReturnType<typeof startPostgres> | undefined;
  let databases = 0;
  defer(async () => (await server)?.stop());
  return {
    title: 'Postgres',
    store: 'postgres',
    sides: [US, { name: 'pg-boss', library: 'pg-boss' }, { name: 'BullMQ', library: 'bullmq' }],
    metrics: [{ ...RATE, targets: [{ ratio: 2 }] }, CPU_EACH],
    due: size(10_000, 300),
    async emptyStore() {
      const { url } = await (server ??= startPostgres());
      const [admin, name] = [new pg.Client(url), `bench_${++databases}`];
      await admin.connect();
      await admin.query(`CREATE DATABASE ${name}`).finally(() => admin.end());
      return url.replace(/postgres$/, name);
    },
  };
}

async function start({ store, emptyStore }: Arena, { library, isPipelined }: Side) {
  return startProgram<StoredProgram>('stored', {
    store,
    url: await emptyStore(),
    library,
    isPipelined,
  });
}

function setCase(bench: Bench, arena: Arena): Case {
  const contestants = arena.sides.map((side) => ({
    name: side.name,
    isOurs: side === US,
    async prepare() {
      const program = await start(arena, side);
      return warmedUp(bench, async (ms) => ({ ...(await program.set(ms)), mistakes: {} }));
    },
  }));
  return {
    name: `set, 64 callers, ${arena.title}`,
    rounds: 3,
    metrics: arena.metrics,
    contestants,
  };
}

function drainCase(bench: Bench, arena: Arena): Case {
  const { due, title, store } = arena;
  const metrics = store === 'redis' ? [...arena.metrics, MEMORY] : arena.metrics;
  // BullMQ takes most of a minute for this, so it has only the faster of its two settings.
  const sides = arena.sides.filter(({ isPipelined }) => isPipelined !== false);
  const contestants = sides.map((side) => ({
    name: side.name,
    isOurs: side === US,
    prepare: async () => async () => {
      const program = await start(arena, side);
      const before = await usedMemory(bench);
      await program.makeDue(due);
      const bytes = ((await usedMemory(bench)) - before) / due;
      const sample = await sampleOf(bench, () => program.drain(due)).finally(program.exit);
      return { ...sample, values: { ...sample.values, [MEMORY.key]: bytes } };
    },
  }));
  const name = `${due.toLocaleString('en')} due at once, ${title}`;
  return { name, rounds: 1, metrics, contestants };
}

/** The bytes of keys and values, without the buffers of clients. */
async function usedMemory({ redis }: Bench): Promise<number> {
  const client = new Redis(redis.url);
  const info = await client.info('memory').finally(() => client.disconnect());
  const field = (name: string) => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)![1]);
  return field('used_memory') - field('mem_clients_normal');
}
