import { describe, expect, it } from 'vitest';
import { OnSchedule, StoredSchedules } from '../../lib/index.js';
import { describeFailure, formatFailure } from '../../lib/support/failure.js';
import { errorReporter } from '../../lib/support/error-reporter.js';
import { boot, createCluster, times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';
import { bootTask, fail } from '../tasks/helpers.js';

class GatewayError extends Error {}

function chargeCard() {
  const refused = Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });
  const cause = new AggregateError([refused], 'no address answered');
  throw Object.assign(new GatewayError('fetch failed', { cause }), { token: 'hunter2' });
}

async function rowAfter(define) {
  const { run, registry } = await bootTask(define);
  await run();
  return (await registry.history('task'))[0];
}

describe('a failure', () => {
  it('has its class, stack and causes, and no other property of the error', async () => {
    const row = await rowAfter((schedule) => schedule.call('task', () => chargeCard()));

    expect(row).toMatchObject({
      error: 'fetch failed',
      failure: {
        name: 'GatewayError',
        stack: expect.stringMatching(/^ +at chargeCard /),
        causes: [
          { name: 'AggregateError', message: 'no address answered' },
          { name: 'Error', code: 'ECONNREFUSED', stack: expect.stringContaining('chargeCard') },
        ],
      },
    });
    expect(JSON.stringify(row)).not.toContain('hunter2');
    expect(JSON.parse(JSON.stringify(row))).toStrictEqual(row);
  });

  it('is logged with its causes', () => {
    const lines = [];
    const report = errorReporter({ error: (...args) => lines.push(args) } as never);

    try {
      chargeCard();
    } catch (error) {
      report(error, { name: 'bill', source: 'task' });
    }

    expect(lines).toEqual([
      [
        'Task "bill" failed: fetch failed',
        expect.stringMatching(
          /^GatewayError: fetch failed\n +at chargeCard [^]*\nCaused by Error \[ECONNREFUSED\]: connect/,
        ),
      ],
    ]);
  });

  it('survives whatever is thrown', () => {
    const circle = new Error('one');
    circle.cause = new Error('two', { cause: circle });
    const hostile = new Proxy({}, { get: fail });
    const many = new AggregateError(Array.from({ length: 8 }, (_, n) => new Error(`${n}`)));
    const quoting = new Error(`upstream said:\n    at theirCode (their.js:1:1)`);

    expect(describeFailure(circle).causes).toMatchObject([{ message: 'two' }]);
    expect(describeFailure('text')).toEqual({ name: 'string', message: 'text' });
    expect(describeFailure(undefined)).toEqual({ name: 'undefined', message: 'undefined' });
    expect(describeFailure(hostile).message).toMatch(/cannot be read/);
    expect(formatFailure(describeFailure(many))).toMatch(/\[3 more causes are left out\]$/);
    expect(describeFailure(quoting).stack).not.toContain('theirCode');
  });

  it('is clean text, and says how much of a long message is left out', async () => {
    const message = `\x1b[31mred\x1b[0m\r\nnext\x07${'x'.repeat(5000)}`;

    const { error } = await rowAfter((s) =>
      s.call('task', () => Promise.reject(new Error(message))),
    );

    expect(error).toMatch(/^red\nnextx{1981} \[3019 more characters are left out\]$/);
  });

  it('keeps output as a terminal would have shown it', async () => {
    const output = '\x1b[32m✓ done\x1b[0m\r\n 10%\r 50%\r\x1b[K100%\n\x1b]0;title\x07end\0';

    const row = await rowAfter((s) => s.call('task', ({ write }) => write(output)).storeOutput());

    expect(row.output).toBe('✓ done\n100%\nend');
  });
});

describe('a program that fails', () => {
  const script = `echo secret rows; printf '\\033[31mdisk full\\033[0m\\n' >&2; seq 9999; exit 3`;

  it('leaves its stderr, and nothing of a stdout that the task does not take', async () => {
    const { failure } = await rowAfter((schedule) => schedule.exec('sh', ['-c', script]));

    expect(failure).toMatchObject({ name: 'ProcessFailedError', stderr: 'disk full\n' });
    expect(formatFailure(failure)).toMatch(/The program wrote:\ndisk full$/);
  });

  it('leaves the end of both streams if the task takes its output', async () => {
    const { failure } = await rowAfter((s) => s.exec('sh', ['-c', script]).storeOutput());

    expect(failure.stderr).toMatch(/^\[Earlier output is left out\]\n[^]*\n9999\n$/);
    expect(failure.stderr).toHaveLength(4000);
  });
});

describe('the latest failures', () => {
  const minuteOf = ({ scheduledAt }) => (scheduledAt - Date.parse('2027-03-01T12:00Z')) / 60_000;

  it('are kept however many successes follow, and successes write nothing for that', async () => {
    // Every tenth run fails, so a ring that went by the run's number would keep only one.
    const work = (run) => minuteOf(run) % 10 === 0 && minuteOf(run) <= 110 && fail();
    const { cluster, join } = createFleet((schedule) => schedule.call('sync', work).everyMinute());
    const { registry, store } = await join();
    await cluster.advance('115m');
    const keys = [];
    for (const method of ['swap', 'write']) {
      const original = store[method];
      store[method] = (key, ...rest) => (keys.push(key), original(key, ...rest));
    }

    await cluster.advance('1h');

    const failed = await registry.history('sync', { only: 'failed' });
    expect(times(failed)).toHaveLength(10);
    expect([times(failed)[0], times(failed)[9]]).toEqual(['13:50:00', '12:20:00']);
    expect(failed.every(({ afterGap, failure }) => afterGap && failure.stack)).toBe(true);
    expect((await registry.history('sync')).slice(50)).toEqual(failed);
    expect(keys.filter((key) => key.includes(':run:'))).toHaveLength(60);
  });

  it('are listed once while they are among the latest runs', async () => {
    const { run, registry } = await bootTask((schedule) => schedule.call('task', fail));

    await run();

    expect(await registry.history('task')).toMatchObject([{ status: 'failed' }]);
    await expect(registry.history('task', { only: 'bad' } as never)).rejects.toThrow(/"only"/);
  });

  it('include a run that died, but not one that succeeded after it was given up', async () => {
    const { cluster, join, kill } = createFleet((schedule, { work }) =>
      schedule.call('sync', (run) => minuteOf(run) <= 1 && work('40s')).everyMinute(),
    );
    const first = await join();
    await cluster.advance('35s');
    await first.registry.releaseLock('sync');
    await cluster.advance('1m');
    kill(first);
    const { registry } = await join();

    await cluster.advance('55m');

    expect(await registry.history('sync', { only: 'failed' })).toMatchObject([
      {
        status: 'abandoned',
        scheduledAt: '2027-03-01T12:01:00.000Z',
        error: expect.stringContaining('probably killed'),
        afterGap: true,
      },
    ]);
  });

  it('are kept for a stored schedule too', async () => {
    class Digests {
      @OnSchedule('digest')
      send(run) {
        if (minuteOf(run) === 0) chargeCard();
      }
    }
    const cluster = createCluster();
    const schedules = (await boot([Digests], { cluster })).app.get(StoredSchedules);
    await schedules.set('digest', 'acme', { cron: '* * * * *' });

    await cluster.advance('15m');

    const rows = await schedules.history('digest', 'acme');
    expect(rows).toHaveLength(11);
    expect(rows[10]).toMatchObject({ afterGap: true, failure: { name: 'GatewayError' } });
  });
});
