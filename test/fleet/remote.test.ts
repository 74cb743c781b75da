import { describe, expect, it } from 'vitest';
import { UnknownTaskError } from '../../lib/index.js';
import { createFleet, nothing, on, task } from '../support/fleet.js';
import { loseNextReply, unreliableStore } from '../support/unreliable-store.js';

const NEVER = '0 0 29 2 *';
const never = (handler) => (schedule) => schedule.call('task', handler).cron(NEVER);

describe('a process with no tasks of its own', () => {
  it.each([true, false])("lists and pauses its worker's, with enabled: %s", async (enabled) => {
    const fleet = createFleet();
    const tasks = task((t) => t.everyMinute().timezone('Asia/Tokyo').description('Bills'));
    const worker = await fleet.join(tasks);
    const { registry } = await fleet.join([], { enabled });
    expect(registry.has('task')).toBe(true);
    await fleet.until('12:00:30');

    expect(await registry.list()).toEqual(await worker.registry.list());
    expect(await registry.history('task')).toMatchObject([{ status: 'succeeded' }]);
    expect(registry.nextRuns('task')).toEqual(worker.registry.nextRuns('task'));
    await registry.pause('task');
    await fleet.until('12:01:30');
    await registry.resume('task');
    await fleet.until('12:02:30');
    expect(fleet.ran()).toEqual(['12:00:00', '12:02:00']);
  });

  it.each([
    ['a task', on(NEVER)],
    ['onEveryServer()', task((t) => t.cron(NEVER).onEveryServer())],
    ['allowOverlapping()', task((t) => t.cron(NEVER).allowOverlapping())],
    ['a filter that says no', task((t) => t.cron(NEVER).when(() => false))],
    ['another environment', task((t) => t.cron(NEVER).environments('elsewhere'))],
  ])('has %s run once, within five seconds', async (_kind, tasks) => {
    const fleet = createFleet();
    await fleet.joinMany(4, tasks);
    const { registry } = await fleet.join();
    fleet.setForAll({ roundTripMs: 50 });
    await fleet.advance('4100ms');
    const running = registry.run('task');
    await fleet.advance('5s');

    expect(fleet.ran()).toHaveLength(1);
    expect(await fleet.outcomeOf(running)).toEqual({ status: 'succeeded' });
    await fleet.advance('20s');
    expect(await fleet.outcomeOf(registry.history('task'))).toMatchObject([{ trigger: 'manual' }]);
  });

  it('reaches a task in a named store', async () => {
    const fleet = createFleet();
    const { link } = unreliableStore(fleet.clock);
    await fleet.join(
      task((t) => t.everyMinute().useStore('other')),
      { stores: { other: link() } },
    );
    const { registry } = await fleet.join([], { stores: { other: link() } });
    await registry.pauseAll();
    await fleet.until('12:00:30');

    expect(fleet.ran()).toEqual([]);
    expect(await fleet.outcomeOf(registry.run('task'))).toEqual({ status: 'succeeded' });
  });

  it('hears of the error of a run', async () => {
    const fleet = createFleet();
    await fleet.join(never(() => Promise.reject(new Error('out of stock'))));
    const { registry } = await fleet.join();

    expect(await fleet.outcomeOf(registry.run('task'))).toMatchObject({
      status: 'failed',
      error: { message: 'out of stock' },
    });
  });

  it('waits for a long run, sees its holder, and cannot start another beside it', async () => {
    const fleet = createFleet();
    await fleet.joinMany(
      2,
      never(() => fleet.clock.sleep('15m')),
    );
    const { registry } = await fleet.join();
    const long = registry.run('task');
    await fleet.advance('5s');

    expect(await registry.get('task')).toMatchObject({ running: true });
    expect(await fleet.outcomeOf(registry.run('task'))).toMatchObject({ reason: 'overlap' });
    await fleet.advance('15m');
    expect(await long).toEqual({ status: 'succeeded' });
  });

  it('releases the lock of a run', async () => {
    const fleet = createFleet();
    let reason;
    const waits = ({ signal }) =>
      fleet.clock.sleep('1h', signal).then(() => (reason = signal.reason));
    await fleet.join(never(waits));
    const { registry } = await fleet.join();
    const running = registry.run('task');
    await fleet.advance('5s');

    expect(await registry.releaseLock('task')).toBe(true);
    await fleet.advance('3s');
    expect(reason).toMatchObject({ code: 'LOCK_LOST' });
    await fleet.outcomeOf(running);
  });

  it('is told when no replica takes the run, which then never starts', async () => {
    const fleet = createFleet();
    const worker = await fleet.join(on(NEVER));
    const { registry } = await fleet.join();
    worker.store.faults.isDown = true;

    expect(await fleet.outcomeOf(registry.run('task'))).toMatchObject({ reason: 'no-replica' });
    worker.store.faults.isDown = false;
    await fleet.advance('20s');
    expect(fleet.ran()).toEqual([]);
  });

  it('is told when the replica dies during the run', async () => {
    const fleet = createFleet();
    const worker = await fleet.join(never(({ signal }) => fleet.clock.sleep('1h', signal)));
    const { registry } = await fleet.join();
    const running = registry.run('task');
    await fleet.advance('5s');
    fleet.kill(worker);

    expect(await fleet.outcomeOf(running)).toMatchObject({ error: { code: 'RUN_ABANDONED' } });
  });

  it('gets its run although the worker loses a reply while it takes the request', async () => {
    const fleet = createFleet();
    const worker = await fleet.join(on(NEVER));
    const { registry } = await fleet.join();
    await fleet.advance('5s');
    loseNextReply(worker.store);

    expect(await fleet.outcomeOf(registry.run('task'))).toEqual({ status: 'succeeded' });
    expect(fleet.ran()).toHaveLength(1);
  });

  it('gets the run from a replica with its timers off, if the schedulers would not run it', async () => {
    const fleet = createFleet();
    await fleet.join(task((t) => t.cron(NEVER).environments('admin')));
    await fleet.join(
      task((t) => t.cron(NEVER).environments('admin')),
      {
        enabled: false,
        environment: 'admin',
      },
    );
    const { registry } = await fleet.join();

    expect(await fleet.outcomeOf(registry.run('task'))).toEqual({ status: 'succeeded' });
  });

  it('cannot remove the task', async () => {
    const fleet = createFleet();
    await fleet.join(on(NEVER));
    const { registry } = await fleet.join();

    expect(() => registry.remove('task')).toThrow(/Only other replicas declare "task"/);
  });
});

describe('has()', () => {
  it('follows what any live replica declares', async () => {
    const fleet = createFleet();
    const [worker, { registry }] = await fleet.joinMany(2, []);
    expect(registry.has('task')).toBe(false);

    worker.registry.add(on(NEVER));
    expect(worker.registry.has('task')).toBe(true);
    await fleet.advance('5s');
    expect([registry.has(' task '), registry.has('other')]).toEqual([true, false]);

    worker.registry.remove('task');
    expect(worker.registry.has('task')).toBe(false);
    await fleet.advance('5s');
    expect(registry.has('task')).toBe(false);
    await expect(registry.pause('task')).rejects.toThrow(UnknownTaskError);
  });

  it('does not see into another namespace', async () => {
    const fleet = createFleet();
    await fleet.join(on(NEVER), { namespace: 'shop' });
    const { registry } = await fleet.join([], { namespace: 'blog' });

    expect(registry.has('task')).toBe(false);
    expect(await registry.replicas()).toHaveLength(1);
  });
});

describe('replicas()', () => {
  it('lists the live ones in order of joining, as JSON', async () => {
    const fleet = createFleet();
    await fleet.join(on(NEVER), { environment: 'production' });
    const { registry } = await fleet.join([], { enabled: false, environment: 'production' });
    await fleet.advance('9s');

    const rows = await registry.replicas();
    expect(rows).toEqual(JSON.parse(JSON.stringify(rows)));
    expect(rows).toMatchObject([
      { role: 'scheduler', tasks: ['task'], isSelf: false, environment: 'production' },
      { role: 'observer', tasks: [], isSelf: true, pid: process.pid },
    ]);
    expect(rows[0]).toMatchObject({
      startedAt: '2027-03-01T11:59:30.000Z',
      seenAt: '2027-03-01T11:59:38.000Z',
    });
  });

  it('drops one that closes at once, and one that dies within 15 seconds', async () => {
    const fleet = createFleet();
    const [{ registry }, closing, dying] = await fleet.joinMany(3, nothing);
    await closing.close();
    fleet.kill(dying);
    expect(await registry.replicas()).toHaveLength(2);
    await fleet.advance('15s');
    expect(await registry.replicas()).toMatchObject([{ isSelf: true }]);

    dying.store.faults.isDown = false;
    await fleet.advance('5s');
    expect(await registry.replicas()).toHaveLength(2);
  });

  it('rejects while the store is down', async () => {
    const fleet = createFleet();
    const replica = await fleet.join();
    fleet.kill(replica);

    await expect(replica.registry.replicas()).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  });
});
