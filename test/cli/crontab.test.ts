import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { CONTROLS } from '../../lib/nest/tokens.js';
import { memoryStore } from '../../lib/stores/memory.js';
import { PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { boot, createCluster, times } from '../support/app.js';

const NOON = '2027-03-01T12:00:00Z';
const idle = () => {};

beforeAll(() => void vi.stubEnv(PASSIVE_VARIABLE, '1'));
afterAll(() => void vi.unstubAllEnvs());

/** Starts what the crontab line starts, on the cluster's fake clock. */
async function crontab(cluster, tasks, { bootMs = 0, ...options } = {}) {
  const booted = await boot(tasks, { cluster, ...options });
  const controls = booted.app.get(CONTROLS);
  const command = { ...booted, controls, results: [], isOver: false };
  const done = controls
    .runCrontab(cluster.clock.now() - bootMs, (name, result) =>
      command.results.push({ name, ...result }),
    )
    .finally(() => (command.isOver = true));
  done.catch(idle);
  await advance(cluster, '0s');
  return Object.assign(command, { done });
}

const advance = (cluster, duration) => cluster.advance(duration, { awaitRuns: false });

describe('the crontab command', () => {
  it('runs what is due this minute and ends without waiting', async () => {
    const cluster = createCluster('2027-03-01T12:00:02Z');
    const command = await crontab(cluster, (s) => {
      s.call('noon', idle).dailyAt('12:00');
      s.call('later', idle).dailyAt('12:01');
      s.call('repeats later', idle).cron('* 1 * * * *');
    });
    expect(command.isOver).toBe(true);
    expect(command.results).toEqual([{ name: 'noon', status: 'succeeded' }]);
    expect(times(cluster.runs())).toEqual(['12:00:00']);
  });

  it('writes no task record when nothing is due', async () => {
    const cluster = createCluster(NOON);
    const store = memoryStore({ clock: cluster.clock });
    const tasks = (s) => s.call('nightly', idle).daily();
    await crontab(cluster, tasks, { store });
    await advance(cluster, '1m');
    const [write, swap] = [vi.spyOn(store, 'write'), vi.spyOn(store, 'swap')];
    await crontab(cluster, tasks, { store });
    const keys = [...write.mock.calls, ...swap.mock.calls].map(([key]) => key);
    expect(keys).toEqual([expect.stringContaining(':replica:')]);
  });

  it('starts an occurrence late if the command of its minute never ran', async () => {
    const cluster = createCluster('2027-03-01T11:59:00Z');
    const tasks = (s) => s.call('noon', idle).dailyAt('12:00');
    await crontab(cluster, tasks);
    await advance(cluster, '3m');
    const { results } = await crontab(cluster, tasks);
    expect(results).toEqual([{ name: 'noon', status: 'succeeded' }]);
    expect(times(cluster.runs())).toEqual(['12:00:00']);
  });

  it('leaves a task that waits in an earlier command to that command', async () => {
    const cluster = createCluster('2027-03-01T11:59:00Z');
    const tasks = (s) => {
      s.call('dump', () => cluster.clock.sleep('3m')).dailyAt('12:00');
      s.call('upload', idle).dailyAt('12:00');
    };
    for (let minute = 0; minute < 4; minute++) {
      await crontab(cluster, tasks);
      expect(cluster.runs('upload')).toEqual([]);
      await advance(cluster, '1m');
    }
    expect(times(cluster.runs('upload'))).toEqual(['12:00:00']);
  });

  it('keeps to one schedule on two hosts whose zones differ', async () => {
    const cluster = createCluster('2027-03-01T10:58:00Z');
    const tasks = (s) => s.call('noon', idle).dailyAt('12:00');
    for (let minute = 0; minute < 65; minute++) {
      for (const timezone of ['UTC', 'Europe/Berlin']) {
        await (await crontab(cluster, tasks, { timezone })).app.close();
      }
      await advance(cluster, '1m');
    }
    expect(times(cluster.runs())).toEqual(['11:00:00']);
  });

  it('runs foreground tasks in order, and awaits background ones with their locks held', async () => {
    const cluster = createCluster(NOON);
    const started: string[] = [];
    const taking = (duration) => (context) => {
      started.push(`${context.name} at ${cluster.clock.monotonic() / 1000}`);
      return cluster.clock.sleep(duration);
    };
    const command = await crontab(cluster, (s) => {
      s.call('first', taking('70s')).everyMinute();
      s.call('broken', () => Promise.reject(new Error('no'))).everyMinute();
      s.call('last', taking('1s')).everyMinute();
      s.call('aside', taking('3m')).everyMinute().runInBackground();
    });
    await advance(cluster, '2m');
    expect(started.toSorted()).toEqual(['aside at 0', 'first at 0', 'last at 70']);
    expect(command.isOver).toBe(false);
    expect(await command.registry.run('aside')).toEqual({ status: 'skipped', reason: 'overlap' });

    await advance(cluster, '1m');
    expect(command.isOver).toBe(true);
    expect(command.results.map(({ name }) => name)).toEqual(['first', 'broken', 'last', 'aside']);
  });

  it('takes the minute that it was launched in, however long the boot took', async () => {
    const cluster = createCluster('2027-03-01T12:01:05Z');
    await crontab(cluster, (s) => s.call('noon', idle).dailyAt('12:00'), { bootMs: 65_000 });
    expect(times(cluster.runs())).toEqual(['12:00:00']);
  });

  it.each([
    [-2000, '12:00:00'],
    [2000, '12:00:00'],
    [3_598_000, '13:00:00'],
  ])('goes by a store whose clock is off by %i ms', async (skew, expected) => {
    const cluster = createCluster(NOON);
    const storeNow = () => cluster.clock.now() + skew;
    const lateness: number[] = [];
    const note = ({ scheduledAt }) => lateness.push(storeNow() - scheduledAt);
    const store = memoryStore({ clock: { now: storeNow } });
    await crontab(cluster, (s) => s.call('each', note).everyMinute(), { store });
    await advance(cluster, '5s');
    expect(times(cluster.runs())).toEqual([expected]);
    expect(lateness[0]).toBeGreaterThanOrEqual(0);
  });

  it('catches up on a backlog although nothing is due', async () => {
    const cluster = createCluster(NOON);
    const tasks = (s) => s.call('hourly', idle).hourly().catchUp('all');
    await crontab(cluster, tasks);
    await advance(cluster, '150m');
    await crontab(cluster, tasks);
    expect(times(cluster.runs())).toEqual(['12:00:00', '13:00:00', '14:00:00']);
  });

  it('runs the tasks of the other stores when one is down, and then fails', async () => {
    const cluster = createCluster(NOON);
    const down = memoryStore();
    vi.spyOn(down, 'read').mockRejectedValue(new Error('refused'));
    const tasks = (s) => {
      s.call('there', idle).everyMinute().useStore('down');
      s.call('here', idle).everyMinute();
    };
    const command = await crontab(cluster, tasks, { stores: { down } });
    await expect(command.done).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    expect(command.results).toEqual([{ name: 'here', status: 'succeeded' }]);
  });
});

describe('sub-minute tasks under the crontab command', () => {
  const everySecond = (s) => s.call('tick', idle).everySecond();

  it('keep their own rates until the minute ends', async () => {
    const cluster = createCluster(NOON);
    const periods = [1, 2, 5, 10, 15, 20, 30];
    const command = await crontab(cluster, (s) => {
      for (const period of periods) s.call(`${period}`, idle).cron(`*/${period} * * * * *`);
      s.call('at 45', idle).cron('45 0 12 * * *');
    });
    await advance(cluster, '59s');
    expect(command.isOver).toBe(true);
    const counts = periods.map((period) => cluster.runs(`${period}`).length);
    expect(counts).toEqual([60, 30, 12, 6, 4, 3, 2]);
    expect(times(cluster.runs('at 45'))).toEqual(['12:00:45']);
  });

  it('run each occurrence once between two commands', async () => {
    const cluster = createCluster(NOON);
    await crontab(cluster, everySecond);
    await crontab(cluster, everySecond);
    await advance(cluster, '70s');
    expect(times(cluster.runs())).toHaveLength(60);
    expect(new Set(times(cluster.runs())).size).toBe(60);
  });

  it('go on in the background, and wait in the foreground, while a slow task runs', async () => {
    const cluster = createCluster(NOON);
    await crontab(cluster, (s) => {
      s.call('slow', () => cluster.clock.sleep('35s')).everyMinute();
      s.call('front', idle).everyTenSeconds();
      s.call('back', idle).everyTenSeconds().runInBackground();
    });
    await advance(cluster, '60s');
    expect(cluster.runs('back')).toHaveLength(6);
    expect(times(cluster.runs('front'))).toEqual(['12:00:30', '12:00:40', '12:00:50']);
  });

  it('stop on an interrupt, which leaves first runs and later commands alone', async () => {
    const cluster = createCluster(NOON);
    const tasks = (s) => {
      everySecond(s);
      s.call('once', idle).cron('40 0 12 * * *');
    };
    const command = await crontab(cluster, tasks);
    await advance(cluster, '29500ms');
    await command.controls.scheduler.clusters[0].switches.interrupt();
    await advance(cluster, '11s');
    expect(command.isOver).toBe(true);
    expect([cluster.runs('tick').length, cluster.runs('once').length]).toEqual([30, 1]);

    await advance(cluster, '19500ms');
    await crontab(cluster, tasks);
    await advance(cluster, '60s');
    expect(cluster.runs('tick')).toHaveLength(90);
  });

  it.each([
    ['pauseAll', 'resumeAll', 'evenWhenPaused', 50],
    ['enterMaintenance', 'leaveMaintenance', 'evenInMaintenanceMode', 10],
  ])('obey %s', async (hold, lift, exemption, expected) => {
    const cluster = createCluster(NOON);
    const { registry } = await crontab(cluster, (s) => {
      everySecond(s);
      s.call('exempt', idle).everySecond()[exemption]();
    });
    await advance(cluster, '9500ms');
    await registry[hold]();
    await advance(cluster, '10s');
    await registry[lift]();
    await advance(cluster, '45s');
    expect([cluster.runs('tick').length, cluster.runs('exempt').length]).toEqual([expected, 60]);
  });

  it('ask their filters on every repeat', async () => {
    const cluster = createCluster(NOON);
    await crontab(cluster, (s) => everySecond(s).when((at) => at.scheduledAt.getSeconds() % 2));
    await advance(cluster, '60s');
    expect(cluster.runs()).toHaveLength(30);
  });
});
