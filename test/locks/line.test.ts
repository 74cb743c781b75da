import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { Line } from '../../lib/coordination/line.js';
import { LockKind } from '../../lib/coordination/lock-record.js';
import { StoreSession } from '../../lib/coordination/store-session.js';
import { StoredRecord } from '../../lib/coordination/stored-record.js';
import { memoryStore } from '../../lib/index.js';
import { systemClock } from '../../lib/support/clock.js';

function lineIn(store, processId) {
  const session = new StoreSession(store, systemClock, console);
  return new Line(
    new StoredRecord(session, 'scheduling:app:lock:stock', new LockKind(0)),
    processId,
  );
}

it("counts a newcomer's waiter although a second look at the line has begun", async () => {
  const store = memoryStore();
  lineIn(store, 'other').post([{ owner: 'other.1', since: 1 }]);
  await nextTurn();
  const replies = [];
  const read = (keys) => new Promise((reply) => replies.push(() => reply(store.read(keys))));
  const line = lineIn({ name: 'slow', scope: 'cluster', read }, 'own');

  const looks = [line.refresh(), line.refresh()];
  // Each look reads the line, and then the newcomer's tickets. The last reply is still on its way.
  for (const index of [0, 1, 2]) await nextTurn(replies[index]());
  await looks[0];

  expect(line.countAhead()).toBe(1);
  replies[3]();
  await looks[1];
});
