import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  JobLines,
  MaxConcurrent,
  RateLimited,
  RetryAfter,
  ShouldBeUnique,
  ThrottlesExceptions,
} from '../../lib/index.js';
import { lineName } from '../../lib/jobs/lines/labels.js';
import { viewOf } from '../../lib/jobs/lines/queue-view.js';
import { STEERED_QUEUES } from '../../lib/nest/tokens.js';
import { useBullmq5, usePostgres, useRedis } from '../jobs/support/backends.js';
import { jobsOf } from '../jobs/support/measures.js';
import { byId, drained, gate, parked, queueWith } from '../jobs/support/queue-app.js';
import { eventually } from '../support/eventually.js';
import { apiServer, deliveries, failWith, ORDER, RATE, RETRIES, webhooks } from './webhooks.js';

const URL = 'https://bücher.example/hooks?shop=1';

const shows = (lines, { name }, id, rows) =>
  eventually(async () => expect(await lines.get(name, id)).toMatchObject(rows));
const backlogOf = async ({ app }) => (await app.get(STEERED_QUEUES).backlogs())[0].count;

describe.each([
  ['Redis', useRedis],
  ['Postgres', usePostgres],
  ['BullMQ 5', useBullmq5],
])('on %s', (_, useBackend) => {
  const backend = useBackend();

  it('shows a failing job with no worker alive, and skips that job alone', async () => {
    const jobs = webhooks(backend, {
      handle: ({ data }) => data.n === 0 && failWith('HTTP 503')(),
    });
    const worker = await jobs.worker();
    const { lines, queue } = await apiServer(backend, jobs);
    const [first] = await queue.addBulk(deliveries('acme', URL, 4, RETRIES));
    await parked(queue, 4);
    await worker.app.close();

    const rows = await lines.get(jobs.name, URL);

    expect(rows).toStrictEqual([
      {
        id: URL,
        policy: ORDER,
        waiting: 4,
        running: 0,
        paused: false,
        since: new Date(first.timestamp).toISOString(),
        waitsFor: 'retry',
        until: expect.any(String),
        first: {
          jobId: first.id,
          state: 'waiting',
          name: 'deliver',
          attemptsMade: 1,
          attempts: 5,
          failedReason: 'HTTP 503',
        },
      },
    ]);
    expect(Date.parse(rows[0].until)).toBeGreaterThanOrEqual(first.timestamp + RETRIES.backoff);
    expect(await lines.list(queue)).toEqual({ rows });
    expect(await lines.get(queue, 'acme')).toMatchObject([
      {
        policy: RATE,
        waitsFor: 'retry',
        blockedBy: { id: URL },
        first: rows[0].first,
        otherLines: rows,
      },
    ]);
    const skip = () => lines.skip(queue, URL, { jobId: first.id });
    expect((await Promise.all([skip(), skip()])).sort()).toEqual([false, true]);
    expect(await skip()).toBe(false);
    expect(await queue.getFailed()).toMatchObject([
      { id: first.id, failedReason: 'Skipped by hand. Its last error: HTTP 503' },
    ]);
    expect(await lines.get(queue, URL)).toMatchObject([{ waiting: 3, waitsFor: 'worker' }]);
    await queue.pause();
    expect(await lines.get(queue, URL)).toMatchObject([{ waitsFor: 'queue-paused' }]);
    await queue.resume();
    await jobs.worker();
    await drained(queue);
    expect(jobs.started.map(({ n }) => n)).toEqual([0, 1, 2, 3]);
  });

  it('skips no job of another customer in a line that they share', async () => {
    const jobs = webhooks(backend);
    const { app, queue } = await jobs.worker();
    const lines = app.get(JobLines);
    await lines.pause(queue, 'a');
    await queue.addBulk([...deliveries('acme', 'a', 1), ...deliveries('zeta', 'a', 1)]);
    await parked(queue, 2);

    expect([await lines.skip(queue, 'acme'), await lines.skip(queue, 'acme')]).toEqual([
      true,
      false,
    ]);

    expect(await lines.get(queue, 'acme')).toEqual([]);
    expect(await queue.getFailed()).toMatchObject([{ data: { customer: 'acme' } }]);
  });

  it('lets a job scheduler go on when its waiting job is skipped', async () => {
    const jobs = webhooks(backend);
    const { app, queue } = await jobs.worker();
    const lines = app.get(JobLines);
    await lines.pause(queue, 'a');
    const data = { customer: 'acme', endpoint: 'a' };
    await queue.upsertJobScheduler('ping', { every: 3_600_000 }, { data });
    await shows(lines, jobs, 'a', [{ waiting: 1 }]);

    expect(await lines.skip(queue, 'a')).toBe(true);

    expect(await queue.getJobs(['waiting', 'delayed'])).toMatchObject([{ repeatJobKey: 'ping' }]);
  });

  it("pauses all of a customer's endpoints, through a restart, and tells of it once", async () => {
    const jobs = webhooks(backend);
    const producer = await jobs.producer();
    const [lines, paused] = [producer.app.get(JobLines), producer.heard('LinePaused')];
    expect([await lines.pause(jobs.name, 42), await lines.pause(jobs.name, '42')]).toEqual([
      true,
      false,
    ]);
    expect((await lines.list(jobs.name)).rows).toMatchObject([
      { id: '42', waiting: 0, paused: true },
    ]);
    expect(paused).toMatchObject([{ queue: jobs.name, id: '42' }]);
    await producer.app.close();

    const { queue } = await jobs.worker();
    await queue.addBulk([
      ...deliveries(42, 'a', 3),
      ...deliveries(42, 'b', 2),
      ...deliveries(7, 'c', 1),
    ]);
    await parked(queue, 5);
    await eventually(() => expect(jobs.finished).toHaveLength(1));
    const api = await apiServer(backend, jobs);
    const resumed = api.heard('LineResumed');

    const blocked = { paused: false, waitsFor: 'paused', blockedBy: { id: '42', policy: RATE } };
    expect(await api.lines.get(queue, 'a')).toMatchObject([{ waiting: 3, ...blocked }]);
    expect(await api.lines.get(queue, 42)).toMatchObject([{ policy: RATE, paused: true }]);
    expect((await api.lines.list(queue)).rows.map(({ id }) => id).sort()).toEqual(['42', 'a', 'b']);
    expect([await api.lines.resume(queue, 42), await api.lines.resume(queue, 42)]).toEqual([
      true,
      false,
    ]);
    await drained(queue);
    expect(jobs.finished).toHaveLength(6);
    expect(resumed).toEqual([{ queue: jobs.name, id: '42', policy: RATE }]);
    expect(api.logs.join()).toMatch(/The line of '42' .* is resumed/);
  });

  it("purges a customer's jobs wherever they wait, and no other's", async () => {
    const jobs = webhooks(backend, { max: 1 });
    const worker = await jobs.worker();
    await worker.queue.addBulk([...deliveries('acme', 'a', 20), ...deliveries('zeta', 'z', 3)]);
    await eventually(async () => expect(await worker.queue.getCompletedCount()).toBe(2));
    await parked(worker.queue, 21);
    await worker.app.close();
    const bare = await apiServer(backend, jobs);
    const mixed = deliveries('acme', 'b', 250).flatMap((job) => [
      job,
      ...deliveries('zeta', 'z', 1),
    ]);
    await bare.queue.addBulk(mixed);
    await bare.queue.addBulk(
      [{ priority: 3 }, { delay: 3_600_000 }].flatMap((opts) => deliveries('acme', 'c', 1, opts)),
    );
    await bare.queue.upsertJobScheduler(
      'ping',
      { pattern: '0 0 1 1 *' },
      { data: { customer: 'acme', endpoint: 'a' } },
    );
    const api = await jobs.producer();
    const lines = api.app.get(JobLines);
    await expect(bare.lines.purge(jobs.name, 'acme')).rejects.toThrow(/forFeature/);

    expect(await lines.purge(jobs.name, 'acme')).toBe(19 + 250 + 2);

    expect(await api.queue.count()).toBe(2 + 250 + 1);
    expect([await lines.get(jobs.name, 'a'), await lines.get(jobs.name, 'acme')]).toEqual([[], []]);
    expect(await backlogOf(api)).toBe(252);
    expect(await lines.purge(jobs.name, 'acme')).toBe(0);
  });

  it('starts none of the jobs that it purges, though it removes the one that holds them up', async () => {
    const jobs = webhooks(backend, {
      handle: ({ data }) => data.endpoint === 'a' && failWith('Down')(),
    });
    const { app, queue } = await jobs.worker();
    await queue.addBulk(deliveries('acme', 'a', 120, RETRIES));
    await parked(queue, 120);

    expect(await app.get(JobLines).purge(queue, 'acme')).toBe(120);

    await queue.addBulk(deliveries('acme', 'b', 1));
    await drained(queue);
    expect(jobs.started.map(({ endpoint }) => endpoint)).toEqual(['a', 'b']);
  });

  it("finds by the customer's id a lone job that has paused its line, until that is resumed", async () => {
    const jobs = webhooks(backend, { onFailure: 'pause', handle: failWith('Refused') });
    const { app, queue } = await jobs.worker();
    const lines = app.get(JobLines);

    await queue.addBulk(deliveries('acme', 'a', 1));

    const otherLines = [{ id: 'a', paused: true, first: { state: 'failed' } }];
    await shows(lines, jobs, 'acme', [{ paused: false, waitsFor: 'paused', otherLines }]);
    await lines.resume(queue, 'a');
    expect(await viewOf(queue).linesBefore(lineName('rate.*.each.3600000.1', 'acme'))).toEqual([]);
  });

  it("ends a breaker's pause from a process that knows no policy", async () => {
    const handle = ({ data }) => data.n === 0 && failWith('Down')();
    const jobs = queueWith(backend, [ThrottlesExceptions(1, '1h', { id: byId })], { handle });
    const { queue } = await jobs.worker();
    const { lines, heard } = await apiServer(backend, jobs);
    const closed = heard('BreakerClosed');
    await queue.addBulk(jobsOf(URL, 1));
    await eventually(() => expect(jobs.failed).toHaveLength(1));
    await queue.addBulk(jobsOf(URL, 2, 1));
    await shows(lines, jobs, URL, [{ waiting: 2, waitsFor: 'breaker', until: expect.any(String) }]);
    expect((await lines.get(queue, URL))[0]).not.toHaveProperty('running');

    expect([await lines.reset(queue, URL), await lines.reset(queue, URL)]).toEqual([true, false]);

    await drained(queue);
    expect(closed).toMatchObject([{ queue: jobs.name, id: URL }]);
  });

  it('counts the backlog after the last worker has stopped or died', async () => {
    const jobs = queueWith(backend, [RateLimited(2, '1h')]);
    const worker = await jobs.worker();
    await worker.queue.addBulk(jobsOf('a', 20));
    await eventually(async () => expect(await worker.queue.getCompletedCount()).toBe(2));
    await parked(worker.queue, 18);
    await worker.app.close();
    const api = await apiServer(backend, jobs);
    expect(await backlogOf(api)).toBe(18);

    await api.queue.addBulk(
      [{}, { priority: 1 }, { delay: 3_600_000 }].flatMap((opts) => jobsOf('a', 1, 0, opts)),
    );
    expect(await backlogOf(api)).toBe(20);

    const dying = new backend.Worker(jobs.name, null, {
      connection: backend.connection,
      lockDuration: 1,
    });
    await dying.getNextJob('token');
    await dying.close(true);
    await eventually(async () => expect(await backlogOf(api)).toBe(20));
  });

  it('has nothing to show of a queue with no policy', async () => {
    const { app, lines, queue } = await apiServer(backend, queueWith(backend, []));

    expect([await lines.get(queue, 'a'), await lines.list(queue)]).toEqual([[], { rows: [] }]);
    expect(await app.get(STEERED_QUEUES).backlogs()).toEqual([]);
    await expect(lines.pause(queue, 'a')).rejects.toThrow(/No policy .* has a line for 'a'/);
  });
});

describe('JobLines', () => {
  const backend = useRedis();

  async function start(jobs) {
    const worker = await jobs.worker();
    return { ...worker, lines: worker.app.get(JobLines) };
  }

  it('refuses an unknown queue and bad input, and gives no rows for an unknown id', async () => {
    const { lines } = await start(webhooks(backend, { name: 'webhooks' }));

    expect(await lines.get('webhooks', 'nobody')).toEqual([]);
    expect(await lines.skip('webhooks', 'nobody')).toBe(false);
    await expect(lines.get('webhook', 'a')).rejects.toMatchObject({
      code: 'UNKNOWN_QUEUE',
      message: expect.stringContaining('Did you mean "webhooks"?'),
    });
    await expect(lines.purge('webhooks', undefined)).rejects.toThrow(/a string or a number/);
    await expect(lines.get(undefined, 'a')).rejects.toThrow(/a Queue or its name/);
    await expect(lines.list('webhooks', { limit: 0 })).rejects.toThrow(/from 1 to 1000/);
    await expect(lines.list('webhooks', { after: 'a' })).rejects.toThrow(/"next" of a page/);
  });

  it('pages through the lines, longest first, with each paused id once', async () => {
    const hold = gate();
    const jobs = webhooks(backend, { handle: () => hold.opened });
    const { lines, queue } = await start(jobs);
    await queue.addBulk([2, 4, 3].flatMap((length) => deliveries('acme', `e${length}`, length)));
    await parked(queue, 6);
    const long = `https://example.com/${'ü/'.repeat(200)}`;
    for (const id of ['e3', 'idle', long]) await lines.pause(queue, id);

    const first = await lines.list(queue, { limit: 2 });
    const second = await lines.list(queue, { limit: 3, after: first.next });

    expect(first.rows).toMatchObject([
      { id: 'e4', waiting: 3, running: 1, waitsFor: 'running-job', first: { state: 'running' } },
      { id: 'e3', paused: true },
    ]);
    expect(second.rows.map(({ id }) => id.slice(0, 4)).sort()).toEqual(['e2', 'http', 'idle']);
    expect(second.next).toBeUndefined();
    expect(await lines.skip(queue, 'e4')).toBe(false);
    const cut = second.rows.find(({ id }) => id.startsWith('http')).id;
    expect(await lines.resume(queue, cut)).toBe(true);
    expect(await lines.get(queue, long)).toEqual([]);
  });

  it('names the rate, a delay and a limit function that throws as what they are', async () => {
    const max = async ({ customer }) => (customer === 'lost' ? failWith('No plans')() : 1);
    const jobs = webhooks(backend, { max });
    const { lines, queue } = await start(jobs);

    await queue.addBulk([
      ...deliveries('acme', 'a', 3),
      ...deliveries('lost', 'b', 2),
      ...deliveries('zeta', 'c', 1, { delay: 3_600_000 }),
    ]);

    await shows(lines, jobs, 'a', [{ waiting: 2, waitsFor: 'rate', blockedBy: { id: 'acme' } }]);
    await shows(lines, jobs, 'b', [{ waiting: 2, waitsFor: 'limit-function' }]);
    await shows(lines, jobs, 'lost', [{ waitsFor: 'limit-function' }]);
    await shows(lines, jobs, 'c', [{ waitsFor: 'delay', until: expect.any(String) }]);
  });

  it('ends the hold of a RetryAfter, and leaves a backoff alone', async () => {
    const handle = ({ data, attemptsStarted }) => {
      if (data.endpoint === 'down') throw new Error('Down');
      if (attemptsStarted === 1 && data.n === 0) throw new RetryAfter('1h');
    };
    const jobs = webhooks(backend, { handle });
    const { lines, queue } = await start(jobs);
    await queue.addBulk([...deliveries('acme', 'a', 2), ...deliveries('zeta', 'down', 1, RETRIES)]);
    await parked(queue, 3);
    await shows(lines, jobs, 'a', [{ waitsFor: 'retry' }]);

    expect(await lines.reset(queue, 'down')).toBe(false);
    expect(await lines.reset(queue, 'acme')).toBe(true);

    await eventually(async () => expect(await queue.getCompletedCount()).toBe(2));
  });

  it("shows the job that paused a line under onFailure: 'pause', and skips no other", async () => {
    const handle = ({ data }) => data.n === 0 && failWith('Refused')();
    const jobs = webhooks(backend, { onFailure: 'pause', handle });
    const { lines, queue, heard } = await start(jobs);
    const resumed = heard('LineResumed');
    const [{ id: jobId }] = await queue.addBulk(deliveries('acme', 'a', 3));

    const first = { jobId, state: 'failed', failedReason: 'Refused' };
    await shows(lines, jobs, 'a', [{ paused: true, waiting: 2, first }]);
    expect(await lines.skip(queue, 'a')).toBe(false);
    await lines.resume(queue, 'a');

    await drained(queue);
    expect(resumed).toEqual([{ queue: jobs.name, policy: ORDER, id: 'a' }]);
  });

  it('takes the id of a debounce, of a unique job and of a limit for all', async () => {
    const policies = [
      DebounceFor('1ms', { id: byId, job: 'sync' }),
      ShouldBeUnique({ id: byId, job: 'mail' }),
      MaxConcurrent(1, { job: 'mail' }),
    ];
    const jobs = queueWith(backend, policies);
    const { lines, queue } = await start(jobs);
    await Promise.all([lines.pause(queue, 'acme'), lines.pause(queue, '*')]);
    await Promise.all(['sync', 'mail'].map((name) => queue.add(name, { id: 'acme' })));
    await shows(lines, jobs, 'acme', [{ waiting: 1, paused: true }]);
    await shows(lines, jobs, '*', [{ waiting: 1, paused: true }]);
    expect((await lines.list(queue)).rows.map(({ id }) => id).sort()).toEqual(['*', 'acme']);

    expect(await lines.purge(queue, 'acme')).toBe(2);

    expect(jobs.started).toEqual([]);
  });
});
