import { expect, it } from 'vitest';
import { signOfLife, stallKey } from '../../lib/coordination/stall/stall-record.js';
import { Stalls } from '../../lib/coordination/stall/stalls.js';
import { StoreSession } from '../../lib/coordination/store-session.js';
import { memoryStore } from '../../lib/index.js';
import { FakeClock } from '../../lib/testing/index.js';

const LEASE_MS = 30_000;

/** Whether others may take a lease of a process whose thread wrote at these seconds. */
async function isOver(owner, untilSecond, writes) {
  const clock = new FakeClock(writes.at(-1) * 1000);
  const session = new StoreSession(memoryStore({ clock }), clock, console);
  const record = writes.reduce((last, at) => signOfLife(last, at * 1000, LEASE_MS), undefined);
  await session.read([]);
  await session.write(stallKey('scheduling:shop:', 'a'), JSON.stringify(record), LEASE_MS);
  return new Stalls(session, 'scheduling:shop:').isOver({ owner, until: untilSecond * 1000 });
}

it.each([
  ['counts if the stall began before it lapsed', 'a.1', [95, 110, 125, 140], false],
  ['stays lapsed if the stall began afterwards', 'a.1', [130, 140], true],
  ['stays lapsed although an earlier stall had kept it', 'a.1', [95, 110, 300, 310], true],
  ['counts across a pause that is shorter than itself', 'a.1.300000', [95, 110, 300, 310], false],
])('a lease that ends at second 100 %s', async (_, owner, writes, expected) => {
  expect(await isOver(owner, 100, writes)).toBe(expected);
});
