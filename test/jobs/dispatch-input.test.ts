import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  dispatchOutcome,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../lib/index.js';
import { snapshot } from '../../lib/jobs/snapshot.js';
import { eventually } from '../support/eventually.js';
import { useRedis } from './support/backends.js';
import { byId, queueWith } from './support/queue-app.js';

const backend = useRedis();

const mixed = () =>
  queueWith(backend, [
    ShouldBeUnique({ job: 'report', id: byId }),
    DebounceFor('1h', { job: 'reindex', id: byId }),
    WithoutOverlapping({ job: 'sync', id: byId }),
  ]);

describe('a dispatch that could merge or lose jobs', () => {
  it('is refused if its id is undefined, null, NaN or an object', async () => {
    const { queue } = await mixed().producer();
    for (const name of ['report', 'reindex', 'sync']) {
      for (const id of [undefined, null, NaN, {}, [1], new Date(0)]) {
        await expect(queue.add(name, { id })).rejects.toMatchObject({
          code: 'INVALID_JOB_ID',
          message: expect.stringContaining(`on Handler returned ${inspect(id)}`),
        });
      }
    }
    expect(await queue.count()).toBe(0);
  });

  it.each([
    ['report', { deduplication: { id: 'x' } }],
    ['sync', { deduplication: { id: 'x' } }],
    ['reindex', { jobId: 'mine' }],
    ['report', { parent: { id: '1', queue: 'bull:other' } }],
    ['reindex', { repeat: { every: 1000 } }],
  ])('is refused for %s with %o', async (name, options) => {
    const { queue } = await mixed().producer();
    await expect(queue.add(name, { id: 1 }, options)).rejects.toMatchObject({
      code: 'INVALID_DISPATCH',
      message: expect.stringContaining(`"${Object.keys(options)[0]}"`),
    });
    expect(await queue.count()).toBe(0);
  });

  it.each(['report', 'reindex', 'sync'])('is refused briefly for bad data in %s', async (name) => {
    const { queue } = await mixed().producer();
    const circular = { id: 1 };
    circular.self = circular;
    const wide = Object.fromEntries(Array.from({ length: 50_000 }, (_, n) => [`key${n}`, n]));

    for (const [data, code, message] of [
      [circular, 'INVALID_DISPATCH', `"${name}".*circular`],
      [{ id: 1, amount: 1n }, 'INVALID_DISPATCH', 'BigInt'],
      [{ id: wide }, 'INVALID_JOB_ID', 'returned { key0'],
      [undefined, 'INVALID_JOB_ID', 'on Handler threw'],
    ]) {
      const error = await queue.add(name, data).catch((thrown) => thrown);
      expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
      expect(error.message.length).toBeLessThan(400);
    }
    expect(await queue.count()).toBe(0);
  });

  it('is refused if the queue deduplicates by default', async () => {
    const defaultJobOptions = { deduplication: { id: 'x' } };
    const { queue } = await mixed().producer({ queue: { defaultJobOptions } });
    await expect(queue.add('report', { id: 1 })).rejects.toThrow(/defaultJobOptions/);
  });
});

describe('a dispatch', () => {
  it('without an id is one with those whose data is equal, in any key order', async () => {
    const { queue } = await queueWith(backend, [ShouldBeUnique()]).producer();
    const outcomes = [];
    for (const data of [
      { a: 1, b: { c: new Date(0), d: [1, 2] } },
      { b: { d: [1, 2], c: '1970-01-01T00:00:00.000Z' }, a: 1, e: undefined },
      { a: 1, b: { c: new Date(0), d: [2, 1] } },
      undefined,
      {},
    ]) {
      outcomes.push(dispatchOutcome(await queue.add('report', data)));
    }
    expect(outcomes).toEqual(['queued', 'duplicate', 'queued', 'queued', 'duplicate']);
  });

  it('follows the policy for its own name over the same policy for all', async () => {
    const policies = [ShouldBeUnique({ id: () => 'all' }), ShouldBeUnique({ job: 'b', id: byId })];
    const { queue } = await queueWith(backend, policies).producer();
    const jobs = ['a', 'a', 'b', 'b'].map((name, id) => ({ name, data: { id } }));
    expect((await queue.addBulk(jobs)).map(dispatchOutcome).join()).toBe(
      'queued,duplicate,queued,queued',
    );
  });

  it('leaves a job name without a policy exactly as it is', async () => {
    const { queue } = await mixed().producer();
    const job = await queue.getJob((await queue.add('plain', {})).id);
    expect([job.id, job.opts.scheduling]).toEqual(['1', undefined]);
  });

  it('stores its data as it was at the call', async () => {
    const { queue } = await mixed().producer();
    const data = { id: 0, nested: { n: 0 } };
    const jobs = [1, 2].map((id) => {
      data.id = data.nested.n = id;
      return queue.add('report', data);
    });

    const stored = await Promise.all(jobs.map(async (job) => queue.getJob((await job).id)));

    expect(stored.map((job) => job.data.nested.n)).toEqual([1, 2]);
  });

  it("reaches BullMQ in its caller's async context", async () => {
    const { queue } = await mixed().producer();
    const request = new AsyncLocalStorage();
    const seen = [];
    queue.on('waiting', (job) => seen.push([job.data.id, request.getStore()]));

    await Promise.all([1, 2].map((id) => request.run(id, () => queue.add('report', { id }))));

    expect(seen).toEqual([
      [1, 1],
      [2, 2],
    ]);
  });
});

describe('a policy whose job name never arrives', () => {
  async function warningsAfter(job, names) {
    const { queue, logs } = await queueWith(backend, [DebounceFor('1h', { job })]).producer();
    for (const name of names) await queue.add(name, {});
    return logs.filter((line) => line.startsWith('warn') && line.includes('@DebounceFor'));
  }

  it('is reported at once if a similar name does', async () => {
    expect(await warningsAfter('reindx', ['reindex'])).toEqual([
      expect.stringMatching(/named 'reindx'.*Did you mean "reindex"/),
    ]);
  });

  it('is reported once after a few jobs of any other name', async () => {
    expect(await warningsAfter('search', Array(4).fill('reindex'))).toEqual([]);
    expect(await warningsAfter('search', Array(12).fill('reindex'))).toHaveLength(1);
  });

  it('is not reported once it has matched', async () => {
    expect(await warningsAfter('sync', ['sync', ...Array(6).fill('syncs')])).toEqual([]);
  });

  it('is reported by a worker whose producers know no policy', async () => {
    const jobs = queueWith(backend, [WithoutOverlapping({ job: 'Sync' })]);
    const { logs } = await jobs.worker();
    const plain = new backend.Queue(jobs.name, { connection: backend.connection });
    await plain.add('sync', {});
    await plain.close();
    await eventually(() => expect(logs.join()).toMatch(/Did you mean "sync"/));
  });
});

it('copies data without changing its JSON', () => {
  const anything = fc.anything({ withDate: true, withMap: true, withNullPrototype: true });
  const keepsJson = (data) => JSON.stringify(snapshot(data)) === JSON.stringify(data);
  fc.assert(fc.property(anything, keepsJson), { seed: 7, numRuns: 2000 });
  expect(keepsJson(JSON.parse('{"__proto__":{"a":1}}'))).toBe(true);

  const cycle = { self: {} };
  cycle.self = cycle;
  expect(() => snapshot(cycle)).toThrow(/circular/);
});

it('tells a caller who hands dispatchOutcome a promise', () => {
  expect(() => dispatchOutcome(Promise.resolve({ name: 'a' }))).toThrow(/resolved to/);
});
