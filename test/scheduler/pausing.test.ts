import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';

const nothing = () => {};
const reasons = (skips) => skips.map(({ reason }) => reason);

describe('pausing', () => {
  it('holds for every replica for a week, and resumes with no backlog', async () => {
    const cluster = createCluster();
    const tasks = (schedule) => schedule.call('sync', nothing).everyMinute();
    const [first, second] = [await boot(tasks, { cluster }), await boot(tasks, { cluster })];

    await first.registry.pause('sync');
    await cluster.advance('7d');
    expect(await second.registry.get('sync')).toMatchObject({ paused: true, overdueSince: null });
    await second.registry.resume('sync');
    await cluster.advance('1m');

    expect(cluster.missed()).toEqual([]);
    expect(await first.registry.history('sync')).toMatchObject([
      { status: 'succeeded', scheduledAt: '2027-03-08T12:00:00.000Z' },
      { status: 'skipped', reason: 'paused', count: 10_080 },
    ]);
  });

  it.each([
    ['pause', 'resume'],
    ['pauseAll', 'resumeAll'],
    ['enterMaintenance', 'leaveMaintenance'],
  ])('outlasts a year of downtime after %s, and misses nothing', async (hold, lift) => {
    const cluster = createCluster();
    const tasks = (schedule) => schedule.call('sync', nothing).hourly().catchUp('all');
    const before = await boot(tasks, { cluster });
    await before.registry[hold]('sync');
    await before.app.close();
    await cluster.advance('365d');

    const operator = await boot(tasks, { cluster, enabled: false });
    const { paused, inMaintenance } = await operator.registry.get('sync');
    await operator.registry[lift]('sync');
    await boot(tasks, { cluster });
    await cluster.advance('1m');

    expect(paused || inMaintenance).toBe(true);
    expect(times(cluster.runs())).toEqual(['12:00:00']);
    expect(cluster.missed()).toEqual([]);
  });

  it('exempts evenWhenPaused from pauseAll, and evenInMaintenanceMode from maintenance', async () => {
    const cluster = createCluster();
    const stores = { other: memoryStore({ clock: cluster.clock }) };
    const tasks = (schedule) => {
      schedule.call('plain', nothing).everyMinute().useStore('other');
      schedule.call('despite-pause', nothing).everyMinute().evenWhenPaused();
      schedule.call('despite-down', nothing).everyMinute().evenInMaintenanceMode();
    };
    const { registry } = await boot(tasks, { cluster, stores });

    await registry.pauseAll();
    await cluster.advance('1m');
    await registry.resumeAll();
    await registry.enterMaintenance();
    await cluster.advance('1m');

    expect(cluster.runs().map(({ name }) => name)).toEqual(['despite-pause', 'despite-down']);
    expect(reasons(cluster.skips('plain'))).toEqual(['paused', 'maintenance']);
  });

  it('keeps a task that was paused by name paused after resumeAll, but runs it by hand', async () => {
    const cluster = createCluster();
    const tasks = (schedule) => schedule.call('sync', nothing).everyMinute().when(false);
    const { registry } = await boot(tasks, { cluster });

    await registry.pause('sync');
    await registry.resumeAll();

    expect(await registry.get('sync')).toMatchObject({ paused: true });
    expect(await registry.run('sync')).toEqual({ status: 'succeeded' });
  });
});

describe('filters', () => {
  it('counts a declined occurrence as skipped, never as missed', async () => {
    const cluster = createCluster();
    let isOpen = false;
    const tasks = (schedule) => {
      schedule
        .call('when', nothing)
        .everyMinute()
        .when(async () => isOpen);
      schedule
        .call('skip', nothing)
        .everyMinute()
        .skip(() => !isOpen);
    };
    await boot(tasks, { cluster });

    await cluster.advance('3m');
    isOpen = true;
    await cluster.advance('1m');

    expect(reasons(cluster.skips())).toEqual(Array(6).fill('filter'));
    expect(times(cluster.runs())).toEqual(['12:03:00', '12:03:00']);
    expect(cluster.missed()).toEqual([]);
  });

  it('lets one replica run what another declines', async () => {
    const cluster = createCluster();
    await boot((s) => s.call('sync', nothing).everyMinute().when(false), { cluster });
    const slowYes = () => cluster.clock.sleep('1s').then(() => true);
    await boot((s) => s.call('sync', nothing).everyMinute().when(slowYes), { cluster });

    await cluster.advance('2m');

    expect(cluster.runs().map(({ replica }) => replica)).toEqual([1, 1]);
  });

  it('compares environments in any letter case', async () => {
    const cluster = createCluster();
    const tasks = (schedule) => {
      schedule.call('here', nothing).everyMinute().environments([' staging', 'production']);
      schedule.call('elsewhere', nothing).everyMinute().environments('production');
    };
    const { registry } = await boot(tasks, { cluster, environment: 'Staging' });

    await cluster.advance('1m');

    expect(cluster.runs()).toMatchObject([{ name: 'here' }]);
    expect(cluster.skips()).toMatchObject([{ name: 'elsewhere', reason: 'environment' }]);
    expect(registry.due()).toEqual(['here']);
  });
});
