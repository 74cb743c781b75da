import { hostname } from 'node:os';
import { describe, expect, it } from 'vitest';
import { boot, createCluster, times } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

describe('history', () => {
  it('shows any replica each run, newest first, and no lost claim', async () => {
    const cluster = createCluster();
    const work = async ({ scheduledAt }) => {
      await cluster.clock.sleep('2s');
      if (scheduledAt.getUTCMinutes() === 1) throw new Error('card declined');
    };
    const tasks = (schedule) => schedule.call('bill', work).everyMinute();
    await boot(tasks, { cluster });
    await boot(tasks, { cluster });
    const { registry } = await boot(tasks, { cluster, enabled: false });

    await cluster.advance('151s');

    expect(await registry.history('bill')).toMatchObject([
      { status: 'running', scheduledAt: '2027-03-01T12:02:00.000Z' },
      { status: 'failed', error: 'card declined', durationMs: 2000, host: hostname() },
      {
        status: 'succeeded',
        startedAt: '2027-03-01T12:00:00.000Z',
        runId: cluster.runs()[0].runId,
      },
    ]);
  });

  it('keeps the last fifty runs, however many skips lie between them', async () => {
    const cluster = createCluster();
    const tasks = (s) => s.call('slow', () => cluster.clock.sleep('9500ms')).everySecond();
    const { registry } = await boot(tasks, { cluster });

    await cluster.advance('10m');

    const rows = await registry.history('slow');
    expect(rows.filter(({ runId }) => runId).length).toBeGreaterThanOrEqual(49);
    expect(rows.length).toBeLessThanOrEqual(101);
    expect(times(rows)).toEqual(times(rows).sort().reverse());
    expect(rows[2]).toMatchObject({
      status: 'skipped',
      reason: 'overlap',
      count: 9,
      holder: { runId: rows[3].runId, ageMs: 9000 },
    });
  });

  it('reports a run whose process died as abandoned, once, and does not rerun it', async () => {
    const cluster = createCluster();
    const stores = unreliableStore(cluster.clock);
    const tasks = (s) => s.call('bill', () => cluster.clock.sleep('1d')).dailyAt('12:00');
    const doomed = stores.link();
    await boot(tasks, { cluster, store: doomed, shutdownTimeout: '1s' });
    await cluster.advance('31s');
    doomed.faults.isDown = true;
    const join = () => boot(tasks, { cluster, store: stores.link() });
    const survivors = [await join(), await join()];
    const reports = survivors.map(({ heard }) => heard('TaskAbandoned'));

    await cluster.advance('1m');

    expect(reports.flat()).toMatchObject([{ name: 'bill', runId: cluster.runs()[0].runId }]);
    expect(survivors.flatMap(({ errors }) => errors)).toMatchObject([
      { error: { code: 'RUN_ABANDONED' } },
    ]);
    expect(await survivors[1].registry.history('bill')).toMatchObject([{ status: 'abandoned' }]);
    expect((await survivors[0].registry.get('bill')).lastRun.status).toBe('abandoned');
    expect(cluster.runs()).toHaveLength(1);
  });
});
