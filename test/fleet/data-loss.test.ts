import { describe, expect, it } from 'vitest';
import { createFleet, on, task } from '../support/fleet.js';

const minutely = on('* * * * *');
const HOLDS = [
  ['pause', 'resume'],
  ['pauseAll', 'resumeAll'],
  ['enterMaintenance', 'leaveMaintenance'],
];

describe.each(HOLDS)('when the store loses its data, %s', (hold, lift) => {
  it.each([
    ['a task', minutely],
    ['onEveryServer()', task((t) => t.everyMinute().onEveryServer())],
    ['allowOverlapping()', task((t) => t.everyMinute().allowOverlapping())],
  ])('of a process that has gone holds for %s, and the loss is reported', async (_kind, tasks) => {
    const fleet = createFleet();
    const workers = await fleet.joinMany(4, tasks);
    const api = await fleet.join();
    await api.registry[hold]('task');
    await api.close();
    await fleet.until('11:59:59.900');
    fleet.loseData();
    await fleet.until('12:02:30');

    expect(fleet.ran()).toEqual([]);
    for (const worker of workers) expect(worker.codes()).toEqual(['STORE_DATA_LOST']);
    await workers[0].registry[lift]('task');
    await fleet.until('12:03:30');
    expect(new Set(fleet.ran())).toEqual(new Set(['12:03:00']));
  });

  it('is put back for later replicas, long before the task is due', async () => {
    const fleet = createFleet({ at: '11:50:00' });
    const first = await fleet.join(on('0 12 * * *'));
    await first.registry[hold]('task');
    fleet.loseData();
    await fleet.advance('5s');
    await first.close();
    await fleet.join(on('0 12 * * *'));
    await fleet.until('12:01:00');

    expect(fleet.ran()).toEqual([]);
  });

  it('is put back by a replica whose timers are off', async () => {
    const fleet = createFleet();
    const { registry } = await fleet.join(minutely, { enabled: false });
    await registry[hold]('task');
    await fleet.advance('5s');
    fleet.loseData();
    await fleet.advance('5s');
    await fleet.join(minutely);
    await fleet.until('12:00:30');

    expect(fleet.ran()).toEqual([]);
  });

  it('is put back by the API process that set it a moment before', async () => {
    const fleet = createFleet();
    await fleet.join(minutely);
    const { registry } = await fleet.join();
    await fleet.advance('5s');
    await registry[hold]('task');
    fleet.loseData();
    await fleet.until('12:00:30');

    expect(fleet.ran()).toEqual([]);
  });

  it('does not come back once it has been lifted', async () => {
    const fleet = createFleet();
    const [first, second] = await fleet.joinMany(2, minutely);
    await first.registry[hold]('task');
    await fleet.advance('5s');
    second.store.faults.isDown = true;
    await first.registry[lift]('task');
    fleet.loseData();
    await fleet.advance('5s');
    second.store.faults.isDown = false;
    await fleet.until('12:00:30');

    expect(fleet.ran()).toEqual(['12:00:00']);
  });

  it('stays lifted when the replica that missed the lifting is the first back', async () => {
    const fleet = createFleet();
    const [first, second] = await fleet.joinMany(2, minutely);
    await first.registry[hold]('task');
    await fleet.advance('5s');
    second.store.faults.isDown = true;
    await first.registry[lift]('task');
    first.store.faults.isDown = true;
    fleet.loseData();
    second.store.faults.isDown = false;
    await fleet.advance('5s');
    first.store.faults.isDown = false;
    await fleet.until('12:00:30');

    expect(fleet.ran()).toEqual(['12:00:00']);
  });
});

describe('after a loss of data', () => {
  it('the replicas find each other again, and no run is repeated or lost', async () => {
    const fleet = createFleet();
    await fleet.joinMany(5, minutely);
    const api = await fleet.join();
    await fleet.until('12:00:01');
    fleet.loseData();
    await fleet.until('12:01:30');

    expect([fleet.ran(), fleet.missed()]).toEqual([['12:00:00', '12:01:00'], 0]);
    expect(await api.registry.replicas()).toHaveLength(6);
    expect(await api.registry.list()).toMatchObject([{ name: 'task' }]);
  });

  it.each([0, 1, 2, 3, 4])(
    'an occurrence in the outage is reported as missed, when replica %i is back first',
    async (first) => {
      const fleet = createFleet({ at: '01:59:30' });
      const replicas = await fleet.joinMany(5, on('0 2 * * *'));
      await fleet.advance('10s');
      fleet.setForAll({ isDown: true });
      fleet.loseData();
      await fleet.until('02:00:20');
      replicas[first].store.faults.isDown = false;
      await fleet.advance('2s');
      fleet.setForAll({ isDown: false });
      await fleet.advance('20s');

      expect([fleet.ran(), fleet.missed()]).toEqual([[], 1]);
    },
  );

  it('a run that has happened is not reported as missed by a replica that did not follow it', async () => {
    const fleet = createFleet();
    await fleet.joinMany(6, minutely);
    await fleet.until('12:05:30');
    fleet.loseData();
    await fleet.until('12:06:30');

    expect([fleet.ran().length, fleet.missed()]).toEqual([7, 0]);
  });

  it('a task that catches up does not repeat or make up what it has run', async () => {
    const fleet = createFleet();
    await fleet.joinMany(
      5,
      task((t) => t.everyMinute().catchUp('all')),
    );
    await fleet.until('12:02:30');
    fleet.loseData();
    await fleet.until('12:03:30');

    expect(fleet.ran()).toEqual(['12:00:00', '12:01:00', '12:02:00', '12:03:00']);
  });

  it('the schedule in force stays', async () => {
    const fleet = createFleet();
    await fleet.join(on('*/2 * * * *'));
    await fleet.advance('1s');
    await fleet.join(on('1-59/2 * * * *'));
    await fleet.until('12:01:30');
    fleet.loseData();
    await fleet.until('12:03:30');

    expect(fleet.ran()).toEqual(['12:01:00', '12:03:00']);
  });

  it('an outage alone is not reported as one', async () => {
    const fleet = createFleet();
    const replicas = await fleet.joinMany(3, minutely);
    fleet.setForAll({ isDown: true });
    await fleet.advance('2m');
    fleet.setForAll({ isDown: false });
    await fleet.advance('30s');

    expect(replicas.flatMap((replica) => replica.codes())).toEqual([]);
  });
});
