import { createKeyv } from '@keyv/redis';
import { createCache } from 'cache-manager';
import { Redis } from 'ioredis';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { cacheManagerStore } from '../../lib/stores/cache-manager/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { eventually } from '../support/eventually.js';
import { freePort } from '../support/free-port.js';
import { startRedis } from '../support/redis-server.js';
import { startProxy } from './proxy.js';
import { closedAfterTest, describeContract, MINUTE, valueOf } from './suites.js';

async function start(args: string[], stopWith: typeof afterAll | typeof onTestFinished) {
  const server = await startRedis({ args });
  const admin = new Redis(server.connection);
  stopWith(async () => {
    admin.disconnect();
    await server.stop();
  });
  return { ...server, admin };
}

const plain = await start([], afterAll);
const busPort = await freePort();
const sharded = await start(['--cluster-enabled', 'yes', '--cluster-port', `${busPort}`], afterAll);
await sharded.admin.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
await eventually(async () => expect(await sharded.admin.cluster('INFO')).toMatch(/state:ok/));

/** The URL of a user who may do everything but what `rules` take away. */
async function limited(server: typeof plain, name: string, ...rules: string[]) {
  await server.admin.call('ACL', 'SETUSER', name, 'on', '>secret', '~*', '+@all', ...rules);
  return server.url.replace('//', `//${name}:secret@`);
}

const serverless = await limited(sharded, 'serverless', '-time', '-psetex');
const keys = Array.from({ length: 100 }, (_, n) => `scheduling:shop:${n}`);

describeContract('redisStore in cluster mode behind one endpoint', () => redisStore(sharded.url));
describeContract('redisStore in cluster mode without TIME and PSETEX', () =>
  redisStore(serverless),
);

describe('Redis in cluster mode behind one endpoint', () => {
  it.each([
    ['a key prefix', () => redisStore({ ...sharded.connection, keyPrefix: 'app:' })],
    ['a key prefix with a tag', () => redisStore({ ...sharded.connection, keyPrefix: '{app}:' })],
    ['node-redis', () => cacheManagerStore(createCache({ stores: [createKeyv(sharded.url)] }))],
  ])('takes the very first batch, with %s', async (_, open) => {
    const store = closedAfterTest(open());

    const [, { values }] = await Promise.all([
      Promise.all(keys.map((key) => store.write(key, key, MINUTE))),
      store.read(keys),
    ]);

    expect(values).toEqual(keys);
  });

  it('is found out by the first refusal, if an ACL allows only the keys of one namespace', async () => {
    const url = await limited(sharded, 'shop', 'resetkeys', '~scheduling:shop:*');
    const store = closedAfterTest(redisStore(url));
    await store.read([]);

    await expect(store.read(keys)).rejects.toThrow(/CROSSSLOT/);
    expect((await store.read(keys)).values).toHaveLength(keys.length);
  });
});

describe('a Redis that limits scripts', () => {
  it("tells the server's time without TIME", async () => {
    const [honest, store] = [sharded.url, serverless].map((url) =>
      closedAfterTest(redisStore(url)),
    );

    const before = (await honest!.read([])).now;
    const { now } = await store!.swap('timed', undefined, 'x', MINUTE);
    const after = (await honest!.read([])).now;

    expect(now).toBeGreaterThanOrEqual(Math.floor(before));
    expect(now).toBeLessThanOrEqual(after);
  });

  it('tells the time although a script must have a key', async () => {
    // Only the reply to the read of no key is a bare clock reading: that of a key holds its value.
    await plain.admin.set('scheduling:clock', 'clock');
    const proxy = await startProxy(plain.port, (reply) =>
      reply.replace(
        /^:\d{16}\r\n$/,
        '-ERR Lua scripts without any input keys are not supported\r\n',
      ),
    );
    onTestFinished(proxy.stop);
    const store = closedAfterTest(redisStore(`redis://127.0.0.1:${proxy.port}`));

    const { values, now } = await store.read([]);

    expect(values).toEqual([]);
    expect(Math.abs(now - Date.now())).toBeLessThan(MINUTE);
  });

  it('names both ways to tell the time if it allows neither', async () => {
    const store = closedAfterTest(redisStore(await limited(plain, 'timeless', '-time', '-pttl')));

    await expect(store.read(['key'])).rejects.toThrow(/call TIME.*"scheduling:clock"/);
  });

  it('gives the reason at once if it allows no script', async () => {
    const store = closedAfterTest(redisStore(await limited(plain, 'scriptless', '-eval')));

    await expect(store.read([])).rejects.toThrow(/NOPERM.*'eval'/);
  });
});

describe('a Redis that refuses writes', () => {
  it.each([
    [/OOM command not allowed/, ['CONFIG', 'SET', 'maxmemory', '1']],
    [/NOREPLICAS/, ['CONFIG', 'SET', 'min-replicas-to-write', '1']],
    [/READONLY/, ['REPLICAOF', '127.0.0.1', `${plain.port}`]],
    [/can't run this command|no permissions/, ['ACL', 'SETUSER', 'default', '-set']],
  ])('fails each write with %s, and answers the reads beside them', async (cause, command) => {
    const { url, admin } = await start([], onTestFinished);
    const store = closedAfterTest(redisStore(url));
    await store.write('key', 'old', MINUTE);
    await admin.call(...(command as [string]));

    const outcomes = await Promise.allSettled([
      store.swap('key', 'old', 'new', MINUTE),
      store.swap('absent', undefined, 'new', MINUTE),
      store.write('key', 'new', MINUTE),
      valueOf(store, 'key'),
    ]);

    const refused = { reason: { message: expect.stringMatching(cause) } };
    expect(outcomes).toMatchObject([refused, refused, refused, { value: 'old' }]);
  });

  it.each([
    ['a script that failed', (error) => `-ERR Error running script (call to f_1): ${error}\r\n`],
    ['a write that failed', (error) => `*3\r\n:1\r\n:-1\r\n$${error.length}\r\n${error}\r\n`],
  ])('is hung up on when it says READONLY as Redis 6 does for %s', async (_, wrap) => {
    const { port, admin } = await start([], onTestFinished);
    const error = "@user_script:1: @user_script: 1: -READONLY You can't write against a replica.";
    const proxy = await startProxy(port, (reply) => (/READONLY/.test(reply) ? wrap(error) : reply));
    onTestFinished(proxy.stop);
    const store = closedAfterTest(redisStore(`redis://127.0.0.1:${proxy.port}`));
    await store.write('key', 'value', MINUTE);

    await admin.replicaof('127.0.0.1', plain.port);

    await expect(store.write('key', 'value', MINUTE)).rejects.toThrow(/@user_script.*READONLY/);
    await eventually(async () => expect(await admin.client('LIST')).not.toContain('cmd=eval'));
  });
});
