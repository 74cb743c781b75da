import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, it } from 'vitest';
import { Scheduled } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';

const fail = () => {
  throw new Error('boom');
};

describe('errors', () => {
  it('reach onError and the log with the task and run, and the schedule goes on', async () => {
    class Billing {
      @Scheduled('* * * * *')
      charge() {
        fail();
      }
    }
    const cluster = createCluster();
    const { registry, events, errors, logs } = await boot([Billing], { cluster });
    registry.add((schedule) =>
      schedule
        .call('picky', () => {})
        .everyMinute()
        .when(fail),
    );
    events.on('TaskStarted', async () => fail());

    await cluster.advance('2m');

    const [{ runId }] = cluster.runs();
    expect(cluster.runs().map(({ status }) => status)).toEqual(['failed', 'failed']);
    expect(errors).toHaveLength(6);
    for (const expected of [
      { name: 'Billing.charge', source: 'task', runId },
      { name: 'Billing.charge', source: 'listener', runId },
      { name: 'picky', source: 'filter' },
    ]) {
      expect(errors).toContainEqual({ error: new Error('boom'), ...expected });
    }
    expect(logs).toContain('error: Task "Billing.charge" failed: boom');
    expect(cluster.skips('picky')[0].reason).toBe('filter-error');
  });

  it.each([undefined, 'text', Object.create(null)])('may be any value: %o', async (thrown) => {
    const cluster = createCluster();
    const tasks = (schedule) => schedule.call('odd', () => Promise.reject(thrown)).daily();
    const { registry, logs } = await boot(tasks, { cluster, onError: fail });

    expect(await registry.run('odd')).toEqual({ status: 'failed', error: thrown });
    expect(logs).toContain('error: onError for "odd" failed: boom');
  });
});

describe('timeout', () => {
  it('fails the run and aborts its signal, but keeps the lock until the handler ends', async () => {
    const cluster = createCluster();
    let context;
    const stubborn = (given) => (context ??= given) && cluster.clock.sleep('90s');
    await boot((s) => s.call('slow', stubborn).everyMinute().timeout('10s'), { cluster });

    await cluster.advance('41s');
    expect(cluster.runs()).toMatchObject([{ status: 'failed', error: { code: 'TASK_TIMEOUT' } }]);
    expect({ ...context }.signal.aborted).toBe(true);

    await cluster.advance('2m');
    expect(times(cluster.runs())).toEqual(['12:00:00', '12:02:00']);
  });
});

describe('retry', () => {
  it('tries again after the backoff, as one run', async () => {
    const cluster = createCluster();
    const attempts = [];
    const flaky = () => attempts.push({ scheduledAt: cluster.clock.now() }) < 3 && fail();
    const tasks = (s) => s.call('flaky', flaky).hourly().retry({ attempts: 5, backoff: '10s' });
    const { errors } = await boot(tasks, { cluster });

    await cluster.advance('5m');

    expect(times(attempts)).toEqual(['12:00:00', '12:00:10', '12:00:20']);
    expect(cluster.runs()).toMatchObject([{ status: 'succeeded' }]);
    expect(errors).toEqual([]);
  });

  it.each([
    ['its last attempt', (task) => task, 3],
    ['the timeout', (task) => task.timeout('15s'), 2],
  ])('gives up at %s', async (_, configure, expected) => {
    const cluster = createCluster();
    let attempts = 0;
    const retry = { attempts: 3, backoff: '10s' };
    const tasks = (s) =>
      configure(
        s
          .call('bad', () => ++attempts && fail())
          .hourly()
          .retry(retry),
      );
    const { errors } = await boot(tasks, { cluster });

    await cluster.advance('5m');

    expect(attempts).toBe(expected);
    expect(errors).toHaveLength(1);
  });
});

describe('jitter', () => {
  it('spreads the starts, and still runs each occurrence once', async () => {
    const cluster = createCluster();
    const delays = [];
    const note = ({ scheduledAt }) => delays.push(cluster.clock.now() - scheduledAt.getTime());
    const tasks = (schedule) => schedule.call('spread', note).everyTenMinutes().jitter('5m');
    await boot(tasks, { cluster });
    await boot(tasks, { cluster });

    await cluster.advance('200m');

    expect(delays).toHaveLength(20);
    expect(Math.max(...delays)).toBeLessThanOrEqual(300_000);
    expect(new Set(delays).size).toBeGreaterThan(10);
  });

  it('holds no lock, and leaves the occurrence to the next process after a shutdown', async () => {
    const cluster = createCluster();
    const tasks = (s) =>
      s
        .call('late', () => {})
        .hourly()
        .jitter('20h');
    const { app, registry } = await boot(tasks, { cluster });
    await cluster.advance('31s');
    expect(await registry.get('late')).toMatchObject({ running: false });

    await app.close();
    await boot(tasks, { cluster });
    await cluster.advance('3599s');

    expect(cluster.runs()).toMatchObject([{ scheduledAt: new Date('2027-03-01T12:00:00Z') }]);
  });

  it.each(['pause', 'pauseAll', 'enterMaintenance'])('does not outlast %s', async (hold) => {
    const cluster = createCluster();
    const tasks = (s) =>
      s
        .call('late', () => {})
        .dailyAt('12:00')
        .jitter('1h');
    const { registry } = await boot(tasks, { cluster });
    await cluster.advance('31s');

    await registry[hold]('late');
    await cluster.advance('2h');

    expect(cluster.runs()).toEqual([]);
    expect(cluster.skips()).toHaveLength(1);
  });

  it('shows in the history when the run really started', async () => {
    const cluster = createCluster();
    let startedAt;
    const note = () => (startedAt = new Date(cluster.clock.now()).toISOString());
    const { registry } = await boot((s) => s.call('late', note).dailyAt('12:00').jitter('1h'), {
      cluster,
    });

    await cluster.advance('2h');

    expect(await registry.history('late')).toMatchObject([{ startedAt }]);
    expect(startedAt).not.toBe('2027-03-01T12:00:00.000Z');
  });
});

describe('wrapRun', () => {
  it('runs each task in the context that it sets up', async () => {
    const storage = new AsyncLocalStorage();
    let seen;
    const { registry } = await boot(
      (s) => s.call('read', () => (seen = storage.getStore())).daily(),
      {
        wrapRun: ({ name }, run) => storage.run(name, run),
      },
    );

    await registry.run('read');

    expect(seen).toBe('read');
  });

  it.each([
    ['swallows the error', (_, run) => run().catch(() => {}), 'boom'],
    ['does not wait', (_, run) => void run(), 'boom'],
    ['forgets the run', () => {}, 'did not call run()'],
  ])('cannot hide a failure when it %s', async (_, wrapRun, message) => {
    const { registry } = await boot((schedule) => schedule.call('bad', fail).daily(), { wrapRun });

    expect((await registry.run('bad')).error.message).toContain(message);
  });
});
