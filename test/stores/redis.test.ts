import { createRequire } from 'node:module';
import { inspect } from 'node:util';
import { Redis } from 'ioredis';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { redisStore } from '../../lib/stores/redis/index.js';
import { eventually } from '../support/eventually.js';
import { startRedis } from '../support/redis-server.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE, valueOf } from './suites.js';

const require = createRequire(import.meta.url);
const Redis5: typeof Redis = createRequire(require.resolve('bullmq5'))('ioredis');

const server = await startRedis();
afterAll(server.stop);

function connect(options = {}, Client = Redis) {
  const client = new Client({ ...server.connection, ...options });
  onTestFinished(() => client.disconnect());
  return client;
}

describeContract('redisStore', () => redisStore(server.url));
describeOutages('redis', () => server);

describe('redisStore', () => {
  const open = () => closedAfterTest(redisStore(server.url));

  it('sends 64 operations of one turn as two calls, and a read of 5,000 keys as one', async () => {
    const [store, admin] = [open(), connect()];
    const calls = async () => /cmdstat_eval:calls=(\d+)/.exec(await admin.info('commandstats'))![1];
    await store.read([]);
    await admin.config('RESETSTAT');

    await Promise.all(Array.from({ length: 64 }, (_, n) => store.write(`batch${n}`, 'x', MINUTE)));
    expect(await calls()).toBe('2');
    await store.read(Array.from({ length: 5000 }, (_, n) => `batch${n}`));
    expect(await calls()).toBe('3');
  });

  it('keeps the order of one key across batches while scripts are flushed', async () => {
    const [store, admin] = [open(), connect()];
    await store.write('counter', '0', MINUTE);

    const swaps = [];
    for (let n = 0; n < 2000; n++) {
      swaps.push(store.swap('counter', `${n}`, `${n + 1}`, MINUTE));
      if (n % 100 === 0) await admin.script('FLUSH');
    }

    expect((await Promise.all(swaps)).filter(({ swapped }) => !swapped)).toEqual([]);
  });

  it('fails only the swap whose key has the wrong type', async () => {
    const store = open();
    await connect().rpush('list', 'item');

    const [bad, good] = await Promise.allSettled([
      store.swap('list', undefined, 'x', MINUTE),
      store.swap('neighbour', undefined, 'x', MINUTE),
    ]);

    expect(bad).toMatchObject({ reason: { message: expect.stringMatching(/WRONGTYPE.*"list"/) } });
    expect(good).toMatchObject({ value: { swapped: true } });
    await expect(store.swap('list', undefined, 'x', MINUTE)).rejects.toThrow(/WRONGTYPE.*"list"/);
  });

  it("keeps values that look like the script's own marks", async () => {
    const store = open();
    for (const value of ['\x01', '\x010', '\x011\0', '\0\0\0']) {
      await store.write('marks', 'other', MINUTE);
      expect(await store.swap('marks', value, 'x', MINUTE)).toMatchObject({ swapped: false });
      await store.write('marks', value, MINUTE);
      expect(await valueOf(store, 'marks')).toBe(value);
    }
  });

  it('tells the time to the microsecond', async () => {
    const store = open();
    await eventually(async () => expect((await store.read([])).now % 1).toBeGreaterThan(0));
  });

  it.each([
    ['6', Redis],
    ['5', Redis5],
  ])('takes the settings of an ioredis %s client, and leaves it alone', async (version, Client) => {
    const client = connect({ keyPrefix: `v${version}:`, db: 2, stringNumbers: true }, Client);
    const store = redisStore(client);

    await store.swap('lent', undefined, 'value', MINUTE);
    expect(await valueOf(store, 'lent')).toBe('value');
    await store.close!();

    expect(await client.get('lent')).toBe('value');
    expect(await connect({ db: 2 }).get(`v${version}:lent`)).toBe('value');
  });

  it("takes BullMQ's connection options", async () => {
    const options = { url: `${server.url}/3`, skipVersionCheck: true, maxRetriesPerRequest: null };

    await closedAfterTest(redisStore(options)).write('bull', 'value', MINUTE);

    expect(await connect({ db: 3 }).get('bull')).toBe('value');
  });

  it('lets the writes in flight land when it closes', async () => {
    const store = redisStore(` ${server.url.toUpperCase()}\n`);

    await Promise.all([store.write('last', 'words', MINUTE), store.close!()]);

    expect(await connect().get('last')).toBe('words');
  });

  it('hangs up on a master that was demoted, since its address may have moved on', async () => {
    const demoted = await startRedis();
    onTestFinished(demoted.stop);
    const [store, admin] = [closedAfterTest(redisStore(demoted.url)), connect(demoted.connection)];
    await store.write('key', 'value', MINUTE);

    await admin.replicaof('127.0.0.1', server.port);

    await expect(store.write('key', 'value', MINUTE)).rejects.toThrow(/READONLY/);
    await eventually(async () => expect(await admin.client('LIST')).not.toContain('cmd=eval'));
  });

  it('does not fall back to database 0', async () => {
    const store = closedAfterTest(redisStore(`${server.url}/99`));
    await expect(store.read([])).rejects.toThrow(/DB index is out of range/);
  });

  it('reports a wrong password without showing it or printing anything', async () => {
    const guarded = await startRedis({ args: ['--requirepass', 'right'] });
    onTestFinished(guarded.stop);
    const printed = vi.spyOn(console, 'error');
    const client = new Redis5({ ...guarded.connection, password: 'hunter2', lazyConnect: true });

    for (const target of [guarded.url.replace('//', '//:hunter2@'), client]) {
      const error = await closedAfterTest(redisStore(target))
        .read([])
        .catch((cause) => cause);
      expect(error.message).toMatch(/WRONGPASS/);
      expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
    }
    expect(printed).not.toHaveBeenCalled();
  });
});
