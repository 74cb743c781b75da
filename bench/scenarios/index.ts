import { calls } from './calls.js';
import { contention } from './contention.js';
import { crontab } from './crontab.js';
import { dispatch } from './dispatch.js';
import { distance } from './distance.js';
import { idle } from './idle.js';
import { ids } from './ids.js';
import { list } from './list.js';
import { locks } from './locks.js';
import { nextRun } from './next-run.js';
import { processing } from './processing.js';
import { scale } from './scale.js';
import { soak } from './soak.js';
import { spread } from './spread.js';
import { stores } from './stores.js';
import { tasks } from './tasks.js';
import { variety } from './variety.js';

/** In the order of the report. */
export const SCENARIOS = [
  locks,
  contention,
  distance,
  stores,
  tasks,
  variety,
  nextRun,
  spread,
  calls,
  idle,
  dispatch,
  processing,
  crontab,
  scale,
  list,
  ids,
  soak,
];
