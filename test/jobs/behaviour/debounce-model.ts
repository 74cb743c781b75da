import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DebounceFor, memoryStore } from '../../../lib/index.js';
import { redisStore } from '../../../lib/stores/redis/index.js';
import { eventually } from '../../support/eventually.js';
import { byId, drained, queueWith } from '../support/queue-app.js';

const IDS = ['a', 'b'];
const PRODUCERS = 3;
const WORKERS = 2;

const dispatch = fc.record({
  id: fc.constantFrom(...IDS),
  producer: fc.nat(PRODUCERS - 1),
  runMs: fc.constantFrom(0, 0, 15, 40),
  /** What goes wrong in the first attempt. A stall has BullMQ hand a running job out again. */
  mishap: fc.constantFrom('none', 'none', 'fails', 'fails-and-backs-off', 'stalls'),
});
const steps = fc.array(
  fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({ send: fc.array(dispatch, { minLength: 1, maxLength: 4 }) }),
    },
    { weight: 4, arbitrary: fc.record({ waitMs: fc.constantFrom(2, 10, 25, 50) }) },
    { weight: 1, arbitrary: fc.record({ backlog: fc.boolean() }) },
  ),
  { minLength: 15, maxLength: 40 },
);

/**
 * All that the model knows of an identity is the round of each payload. A round begins after the
 * one before is stored, so its payloads are newer. Within a round any order is right.
 */
class Model {
  lastSent = -1;
  lastStarted = -1;
  lastSucceeded = -1;
  running = 0;
  readonly faults = [];

  start({ round }) {
    if (this.running++ > 0) this.faults.push(`round ${round} ran beside another`);
    if (round < this.lastStarted) this.faults.push(`round ${round} ran after ${this.lastStarted}`);
    this.lastStarted = round;
  }
}

export function debounceModel(backend, via) {
  it('runs the last payload, in order and alone, whatever happens', { timeout: 600_000 }, () =>
    checkModel(backend, via),
  );
}

async function checkModel(backend, via) {
  const models = new Map();
  const stalled = new Set();
  const handle = async (job, { token }) => {
    const { id, round, runMs, mishap } = job.data;
    const model = models.get(id);
    model.start(job.data);
    await sleep(runMs);
    model.running--;
    if (mishap === 'stalls' && !stalled.has(job.id) && stalled.add(job.id)) {
      await job.moveToWait(token);
      throw Object.assign(new Error('stalled'), { name: 'WaitingError' });
    }
    if (mishap.startsWith('fails') && job.attemptsMade === 0) throw new Error('first attempt');
    model.lastSucceeded = round;
  };
  const { url } = backend.server;
  const store = url.startsWith('redis') ? redisStore(url) : memoryStore();
  const policy = DebounceFor('20ms', { id: byId, maxWait: '60ms', via });
  const jobs = queueWith(backend, [policy], { handle, store, stores: { side: store } });
  const producers = [];
  for (let n = 0; n < PRODUCERS; n++) {
    producers.push(await (n < WORKERS ? jobs.worker() : jobs.producer()));
  }
  const { queue } = producers[0];

  function send(data, producer) {
    const backoff = data.mishap === 'fails-and-backs-off' ? 70 : 0;
    models.get(data.id).lastSent = data.round;
    return producers[producer].queue.add('reindex', data, { attempts: 2, backoff });
  }

  // A backlog holds the job first in line and the newest, however the identity got there.
  async function expectNoPileUp(round) {
    await queue.pause();
    await eventually(async () => expect(await queue.getActiveCount()).toBe(0));
    await sleep(100);
    for (const id of models.keys()) await send({ id, round, runMs: 0, mishap: 'none' }, 0);
    const pending = (await queue.getJobs(['waiting', 'delayed'])).filter(Boolean);
    for (const id of models.keys()) {
      expect(pending.filter((job) => job.data.id === id).length).toBeLessThanOrEqual(2);
    }
  }

  let run = 0;
  const property = fc.asyncProperty(steps, async (script) => {
    run++;
    models.clear();
    for (const id of IDS) models.set(`${run}${id}`, new Model());
    for (const [round, step] of script.entries()) {
      if ('waitMs' in step) await sleep(step.waitMs);
      else if ('backlog' in step) await (step.backlog ? queue.pause() : queue.resume());
      else {
        const sends = step.send.map(({ id, producer, ...rest }) =>
          send({ id: `${run}${id}`, round, ...rest }, producer),
        );
        await Promise.all(sends);
      }
    }
    // Every other run ends as its script does, so that a lost last payload cannot be covered up.
    if (run % 2 === 0) await expectNoPileUp(script.length);
    await queue.resume();
    await drained(queue);

    for (const model of models.values()) {
      expect(model.faults).toEqual([]);
      expect(model.lastSucceeded).toBe(model.lastSent);
    }
  });
  const numRuns = Number(process.env.PROPERTY_RUNS ?? 8);
  await fc.assert(property, { seed: 20270103, numRuns, endOnFailure: true });
}
