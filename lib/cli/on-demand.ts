// The commands that import much of the library. `run` starts every minute and does without them,
// which spares a CommonJS app from loading the executable's own build of the library as well.
export { backfill } from './backfill.js';
export { history } from './history.js';
export {
  listLines,
  pauseLine,
  purgeLine,
  resetLine,
  resumeLine,
  showLine,
  skipLine,
} from './lines.js';
export { list } from './list.js';
export { discardOutbox, listOutbox, retryOutbox } from './outbox.js';
export { backfills, replicas } from './status.js';
export { exportSchedules, importSchedules } from './stored-transfer.js';
export { deleteSchedule, deleteSchedules, listSchedules, showSchedule } from './stored.js';
