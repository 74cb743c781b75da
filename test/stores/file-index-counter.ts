// A process that counts up in the index of a file store, and tells its parent each number it won.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { fileStore } from '../../lib/stores/file/index.js';

const index = fileStore(process.argv[2]!).index!;
let seen: string | undefined;

while (process.connected) {
  const score = parseInt(seen ?? '0') + 1;
  const value = `${score}`.padEnd(50_000);
  const { swapped, current } = await index.swap('c', 'counter', seen, { value, score });
  seen = swapped ? value : current;
  if (swapped) process.send!(score);
  await nextTurn();
}
