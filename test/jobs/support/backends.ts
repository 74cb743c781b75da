import { BullModule } from '@nestjs/bullmq';
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq5';
import { afterAll, beforeAll } from 'vitest';
import { startPostgres } from '../../support/postgres-server.js';
import { startRedis } from '../../support/redis-server.js';

/** Runs a server for the test file, and has @nestjs/bullmq use the given classes on it. */
function useBackend(classes, start) {
  const backend = { ...classes, connection: undefined, server: undefined };
  beforeAll(async () => {
    BullModule.queueClass = classes.Queue;
    BullModule.workerClass = classes.Worker;
    BullModule.flowProducerClass = classes.FlowProducer;
    backend.server = await start();
    backend.connection = backend.server.connection;
  });
  afterAll(() => backend.server.stop());
  return backend;
}

export const useRedis = (options?) => useBackend(bullmq6, () => startRedis(options));

export const useRedisWith = (bullmq) => useBackend(bullmq, startRedis);

export const useBullmq5 = () => useRedisWith(bullmq5);

export function usePostgres(bullmq = bullmq6) {
  const classes = (bullmq.withBackend ?? withBackendOf(bullmq))(bullmq.createPostgresBackend);
  return useBackend(classes, async () => {
    const server = await startPostgres({ args: ['-c', 'fsync=off'] });
    const connection = { connectionString: server.url };
    const migrator = new classes.Queue('migrate', { connection: { ...connection, migrate: true } });
    await migrator.waitUntilReady();
    await migrator.close();
    return { ...server, connection };
  });
}

/** Stands in for `withBackend`, which the first releases of BullMQ 6 lack. */
function withBackendOf({ Queue, Worker, FlowProducer }) {
  return (factory) => ({
    Queue: class extends Queue {
      constructor(name, options) {
        super(name, options, factory);
      }
    },
    Worker: class extends Worker {
      constructor(name, processor, options) {
        super(name, processor, options, factory);
      }
    },
    FlowProducer: class extends FlowProducer {
      constructor(options) {
        super(options, factory);
      }
    },
  });
}
