import { GlideClient } from '@valkey/valkey-glide';
import { createNodeRedisClient, createValkeyGlideClient } from 'bullmq';
import { Cluster } from 'ioredis';
import { createClient } from 'redis';
import { expect, it, onTestFinished, vi } from 'vitest';
import { DebounceFor, MaxConcurrent, WithoutOverlapping } from '../../lib/index.js';
import { startRedisCluster } from '../support/redis-cluster.js';
import { useRedis } from './support/backends.js';
import { jobsOf, numbersOf, range } from './support/measures.js';
import { byId, drained, queueWith } from './support/queue-app.js';

const backend = useRedis();
const nodes = await startRedisCluster();

const CLIENTS = {
  async 'node-redis'() {
    const client = await createClient({ url: backend.server.url }).connect();
    onTestFinished(() => void (client.isOpen && client.destroy()));
    return createNodeRedisClient(client);
  },
  async 'Valkey Glide'() {
    const addresses = [{ host: '127.0.0.1', port: backend.server.port }];
    const client = await GlideClient.createClient({ addresses, requestTimeout: 20_000 });
    onTestFinished(() => client.close());
    return createValkeyGlideClient(client);
  },
  async 'ioredis on a Cluster'() {
    const client = new Cluster(
      nodes.map(({ connection }) => connection),
      { redisOptions: { maxRetriesPerRequest: null } },
    );
    onTestFinished(() => client.disconnect());
    return client;
  },
};

it.each(Object.keys(CLIENTS))('keeps lines and debounces through %s', async (client) => {
  const jobs = queueWith({ connection: await CLIENTS[client]() }, [
    WithoutOverlapping({ job: 'sync', id: byId, ordered: true }),
    MaxConcurrent(2),
    DebounceFor('1h', { job: 'reindex', id: byId }),
  ]);
  const { queue } = await jobs.worker({ queue: { prefix: '{bull}' } });

  const first = await queue.add('reindex', { id: 'last', n: 0 });
  await (await queue.add('reindex', { id: 'last', n: 1 })).promote();
  await queue.addBulk([...'aüc'].flatMap((id) => jobsOf(id, 10)));
  await drained(queue);

  for (const id of 'aüc') expect(numbersOf(jobs.finished, id)).toEqual(range(10));
  expect(numbersOf(jobs.finished, 'last')).toEqual([1]);
  expect(jobs.debounced).toMatchObject([{ jobId: first.id }]);
  expect(jobs.errors).toEqual([]);
});

it('fails the boot on a BullMQ whose keys it does not know', async () => {
  const { prototype } = backend.QueueKeys;
  const { getKeys } = prototype;
  const spy = vi.spyOn(prototype, 'getKeys').mockImplementation(function (name) {
    return { ...getKeys.call(this, name), wait: 'bull:moved' };
  });
  onTestFinished(() => spy.mockRestore());

  await expect(queueWith(backend, [WithoutOverlapping()]).worker()).rejects.toThrow(
    /cannot hold, because the installed BullMQ has a layout/,
  );
});

it('counts each superseded dispatch once, when two producers debounce the same ids', async () => {
  const jobs = queueWith(backend, [DebounceFor('1h', { id: byId })]);
  const producers = await Promise.all([jobs.producer(), jobs.producer()]);

  for (const n of range(4)) {
    const adding = range(100).flatMap((id) =>
      producers.map(({ queue }) => queue.add('a', { id, n })),
    );
    await Promise.all(adding);
  }

  const superseded = jobs.debounced.map(({ jobId }) => jobId);
  expect(superseded.length + (await producers[0].queue.getDelayedCount())).toBe(800);
  expect(new Set(superseded).size).toBe(superseded.length);
});
