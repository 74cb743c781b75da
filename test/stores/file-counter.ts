// A process that counts up in a file store, and tells its parent each number that it won.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { fileStore } from '../../lib/stores/file/index.js';

const store = fileStore(process.argv[2]!);
let seen: string | undefined;

while (process.connected) {
  const count = parseInt(seen ?? '0') + 1;
  const next = `${count}`.padEnd(50_000);
  const { swapped, current } = await store.swap('counter', seen, next, 600_000);
  seen = swapped ? next : current;
  if (swapped) process.send!(count);
  await nextTurn();
}
