import { describe, expect, it } from 'vitest';
import { createFleet, nothing } from '../support/fleet.js';

/** A fleet of 60 tasks that notes which of their records are read. */
async function fleetOf(size, configure, perform = nothing) {
  const fleet = createFleet((schedule, replica) => {
    for (let n = 0; n < 60; n++) configure(schedule.call(`task-${n}`, () => perform(n, replica)));
  });
  const replicas = await fleet.joinMany(size);
  await fleet.advance('20s');
  const read = [];
  for (const { store } of replicas) {
    const original = store.read;
    store.read = (keys) => {
      read.push(...keys.flatMap((key) => key.match(/:task:(.*)/)?.[1] ?? []));
      return original(keys);
    };
  }
  return { ...fleet, read };
}

describe('a pause of one task', () => {
  it('has each replica read that task alone', async () => {
    const { replicas, advance, read } = await fleetOf(5, (task) => task.yearly());

    await replicas[0].registry.pause('task-7');
    await replicas[1].registry.pause('task-8');
    await advance('10s');

    expect(new Set(read)).toEqual(new Set(['task-7', 'task-8']));
    expect(read.length).toBeLessThanOrEqual(2 * (1 + 2 * replicas.length));
  });

  it('reaches every replica even among more changes than are listed', async () => {
    const { replicas, advance, loseData, kill, ran } = await fleetOf(2, (task) => task.hourlyAt(5));

    for (let n = 0; n < 40; n++) await replicas[0].registry.pause(`task-${n}`);
    await advance('5s');
    kill(replicas[0]);
    loseData();
    await advance('6m');

    expect(ran()).toHaveLength(20);
  });
});

describe('backups', () => {
  const everyMinute = (task) => task.everyMinute();

  it('read only the tasks whose runs have not ended well', async () => {
    const { until, read, ran } = await fleetOf(3, everyMinute, (n, { work }) => {
      if (n === 1) throw new Error('Down');
      return n === 2 && work('2s');
    });

    await until('12:00:01');

    expect(ran()).toHaveLength(60);
    expect(read.sort()).toEqual(['task-1', 'task-1', 'task-2', 'task-2']);
  });

  it('start what a dead replica has left, though its last list is still there', async () => {
    const fleet = await fleetOf(3, (task) => task.everyTenSeconds());
    await fleet.until('12:00:09');

    fleet.kill(fleet.replicas[0]);
    await fleet.until('12:00:11');

    expect(fleet.ran().filter((time) => time === '12:00:10')).toHaveLength(60);
  });

  it('neither repeat a listed run nor call it missed when the store loses its data', async () => {
    const fleet = await fleetOf(3, everyMinute);
    await fleet.until('12:02:10');

    fleet.kill(fleet.replicas[0]);
    fleet.loseData();
    await fleet.until('12:03:10');

    expect(fleet.ran()).toHaveLength(4 * 60);
    expect(fleet.missed()).toBe(0);
  });
});
