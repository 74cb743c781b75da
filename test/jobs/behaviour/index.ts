import { describe } from 'vitest';
import { debounceBehaviour } from './debounce.js';
import { debounceModel } from './debounce-model.js';
import { dispatchPaths } from './dispatch-paths.js';
import { handOver } from './hand-over.js';
import { limitBehaviour } from './limits.js';
import { lineModel } from './line-model.js';
import { lineBehaviour } from './lines.js';
import { orderBehaviour } from './order.js';
import { overlapBehaviour } from './overlap.js';
import { storedJobs } from './stored-jobs.js';
import { uniqueBehaviour } from './unique.js';

/** What must hold on every version and backend of BullMQ, wherever the state lives. */
export function jobBehaviour(backend) {
  describe.each([
    ['with state in the queue', undefined],
    ['via a named store', 'side'],
  ])('%s', (_, via) => {
    uniqueBehaviour(backend, via);
    debounceBehaviour(backend, via);
    debounceModel(backend, via);
    overlapBehaviour(backend, via);
  });
  lineModel(backend);
  lineBehaviour(backend);
  orderBehaviour(backend);
  limitBehaviour(backend);
  dispatchPaths(backend);
  handOver(backend);
  storedJobs(backend);
}
