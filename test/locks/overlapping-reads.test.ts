import { expect, it } from 'vitest';
import { StoreSession } from '../../lib/coordination/store-session.js';
import { StoredRecord } from '../../lib/coordination/stored-record.js';
import { memoryStore } from '../../lib/index.js';
import { FakeClock } from '../../lib/testing/fake-clock.js';

const TTL_MS = 60_000;
const log = { log() {}, warn() {}, error() {} };

/** A record in a store that acts at once, and whose replies wait until the test delivers them. */
async function setup() {
  const clock = new FakeClock();
  const data = memoryStore({ clock });
  const deliveries = [];
  const late = (reply) => new Promise((resolve) => deliveries.push(() => resolve(reply)));
  const store = {
    read: (keys) => late(data.read(keys)),
    swap: (key, expected, next) => late(data.swap(key, expected, next, TTL_MS)),
  };
  const session = new StoreSession(store as never, clock, log);
  const record = new StoredRecord<{ v: 1; state: string }>(session, 'key', {
    version: 1,
    ttlMs: () => TTL_MS,
  });
  const send = (call) => {
    const done = call();
    const deliver = deliveries.at(-1);
    return () => (deliver(), done);
  };
  const read = () => send(() => StoredRecord.readAll(session, [record]));
  const change = (state) => send(() => record.change(() => ({ v: 1, state })));
  const changeElsewhere = (state) => data.write('key', JSON.stringify({ v: 1, state }), TTL_MS);
  await read()();
  return { clock, record, read, change, changeElsewhere };
}

it.each(['read', 'change'])(
  'remembers a read that the stale reply to a %s has preceded',
  async (kind) => {
    const { clock, record, read, change, changeElsewhere } = await setup();
    if (kind === 'read') await changeElsewhere('old');
    const deliverOld = kind === 'read' ? read() : change('old');
    clock.stall('2s');
    await changeElsewhere('new');
    const deliverNew = read();

    await deliverOld();
    await deliverNew();

    expect(record.value.state).toBe('new');
  },
);

it('does not let a slow read undo what a later one has shown', async () => {
  const { clock, record, read, changeElsewhere } = await setup();
  await changeElsewhere('old');
  const deliverOld = read();
  clock.stall('2s');
  await changeElsewhere('new');

  await read()();
  await deliverOld();

  expect(record.value.state).toBe('new');
});
