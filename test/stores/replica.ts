// A process that uses a store as its parent tells it to, and has nothing else to keep it alive.
import { once } from 'node:events';
import { openStore, type StoreName } from './open-store.js';

const [name, port, ending] = process.argv.slice(2);
const store = openStore[name as StoreName](Number(port));

await store.write('replica', 'connected', 60_000);
process.send!('connected');
await once(process, 'message');
process.disconnect();

if (ending === 'unref') {
  store.unref!();
  await store.write('replica', 'still working', 60_000);
} else {
  const unanswered = Promise.allSettled([store.read(['a']), store.write('b', 'lost', 60_000)]);
  await store.close!();
  await unanswered;
}
