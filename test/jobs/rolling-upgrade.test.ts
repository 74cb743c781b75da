import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Test } from '@nestjs/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import * as current from '../../lib/index.js';
import { releasedLibrary } from '../support/released.js';
import { useRedis } from './support/backends.js';
import { byId, drained } from './support/queue-app.js';

const backend = useRedis();

it('never overlaps jobs of one name and id between workers of 0.1 and of this version', async () => {
  const released = await import((await releasedLibrary())['.']);
  const store = current.memoryStore();
  const runs = [];
  let active = 0;

  async function start(library) {
    @Processor('payments', { concurrency: 2 })
    @library.WithoutOverlapping({ id: byId })
    class Payments extends WorkerHost {
      async process() {
        runs.push({ library, active: ++active });
        await sleep(20);
        active--;
      }
    }
    const imports = [
      library.SchedulingModule.forRoot({ store }),
      BullModule.registerQueue({ name: 'payments', connection: backend.connection }),
    ];
    const app = await Test.createTestingModule({ imports, providers: [Payments] }).compile();
    onTestFinished(() => app.close());
    await app.init();
    await app.get(Payments).worker.waitUntilReady();
    return app.get(getQueueToken('payments'));
  }
  const queues = [await start(released), await start(current)];

  const charges = Array(10).fill({ name: 'charge', data: { id: 1 } });
  while (new Set(runs.map((run) => run.library)).size < 2) {
    for (const queue of queues) await queue.addBulk(charges);
    await drained(queues[0]);
  }

  expect(new Set(runs.map((run) => run.active))).toEqual(new Set([1]));
}, 120_000);
