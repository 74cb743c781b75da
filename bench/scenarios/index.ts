import { contention } from './contention.js';
import { crontab } from './crontab.js';
import { dispatch } from './dispatch.js';
import { idle } from './idle.js';
import { ids } from './ids.js';
import { list } from './list.js';
import { locks } from './locks.js';
import { nextRun } from './next-run.js';
import { processing } from './processing.js';
import { scale } from './scale.js';
import { soak } from './soak.js';
import { stores } from './stores.js';
import { tasks } from './tasks.js';
import { variety } from './variety.js';

/** In the order of the report. */
export const SCENARIOS = [
  locks,
  contention,
  stores,
  tasks,
  variety,
  nextRun,
  scale,
  idle,
  list,
  crontab,
  dispatch,
  processing,
  ids,
  soak,
];
