import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';

const YEAR = 365 * 86_400_000;
const nothing = () => {};
// Written by format version 1. Later versions must go on reading it: never edit it.
const version1 = JSON.parse(readFileSync('test/locks/format-1.json', 'utf8'));

async function bootOn(records, tasks, now = undefined) {
  const cluster = createCluster(now);
  const store = memoryStore({ clock: cluster.clock });
  for (const [key, value] of Object.entries(records)) await store.write(key, value, YEAR);
  const stored = async (key) => (await store.read([`scheduling:shop:${key}`])).values[0];
  return { cluster, stored, ...(await boot(tasks, { cluster, store, namespace: 'shop' })) };
}

describe('format version 1', () => {
  const tasks = (schedule) => {
    schedule.call('invoices', nothing).everyMinute();
    schedule.call('Größe {neu}', nothing).daily();
  };

  it('opens whole', async () => {
    const { registry, locks } = await bootOn(version1.records, tasks, version1.writtenAt);

    expect(await registry.list()).toMatchObject([
      { running: true, paused: false, inMaintenance: true },
      { running: false, paused: true },
    ]);
    expect(await registry.history('invoices')).toMatchObject([
      { status: 'running', scheduledAt: '2027-03-01T12:03:00.000Z', host: 'web-1' },
      { status: 'skipped', reason: 'overlap', count: 1, holder: { ageMs: 60_000 } },
      { status: 'succeeded', durationMs: 90_000, output: 'sent 3\n' },
      { status: 'failed', error: 'card declined' },
    ]);
    expect(await locks.acquire('held')).toBeUndefined();
    expect(await locks.acquire('free')).toBeDefined();
  });

  it('is known as the same schedule, so its backlog is kept', async () => {
    const records = { ...version1.records };
    delete records['scheduling:shop:switches:all'];

    const { cluster } = await bootOn(records, tasks, '2027-03-01T12:10:30Z');

    expect(cluster.missed('invoices')).toMatchObject([{ count: 6 }]);
  });
});

describe('a record that this version cannot read', () => {
  it.each([
    ['[3,"newer"]', 'format version 3'],
    ['{"v":3}', 'format version 3'],
    ['[1]', 'not a record'],
    ['hello', 'not a record'],
  ])('%s is refused once, never overwritten, and stops no other task', async (value, message) => {
    const records = { 'scheduling:shop:task:odd': value, 'scheduling:shop:lock:odd': value };
    const { cluster, stored, registry, locks, errors } = await bootOn(records, (schedule) => {
      schedule.call('odd', nothing).everyMinute();
      schedule.call('fine', nothing).everyMinute();
    });

    await cluster.advance('3m');

    expect(cluster.runs().map(({ name }) => name)).toEqual(['fine', 'fine', 'fine']);
    expect(errors).toMatchObject([{ name: 'odd', error: { code: 'UNREADABLE_RECORD' } }]);
    expect((await registry.get('odd')).storeError).toContain(message);
    await expect(registry.pause('odd')).rejects.toThrow(message);
    await expect(locks.acquire('odd')).rejects.toThrow(message);
    expect([await stored('task:odd'), await stored('lock:odd')]).toEqual([value, value]);
  });
});

describe('expiry', () => {
  it("removes a removed task's records", async () => {
    const { cluster, stored, app } = await bootOn({}, (s) => s.call('old', nothing).hourly());
    await cluster.advance('1m');
    await app.close();

    await cluster.advance('35d');
    expect([await stored('task:old'), await stored('run:old:1')]).not.toContain(undefined);
    await cluster.advance('2h');

    expect([await stored('task:old'), await stored('run:old:1')]).toEqual([undefined, undefined]);
  });

  it("keeps a yearly task's last occurrence past the next one", async () => {
    const cluster = createCluster();
    const tasks = (s) =>
      s.call('audit', nothing).yearlyOn(3, 1, '12:00').catchUp('latest', { within: '30d' });
    const { app } = await boot(tasks, { cluster });
    await cluster.advance('1m');
    await app.close();

    await cluster.advance('380d');
    const { registry } = await boot(tasks, { cluster });

    expect(times(await registry.history('audit'))).toEqual(['12:00:00', '12:00:00']);
  });
});
