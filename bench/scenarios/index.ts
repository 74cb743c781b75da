import { contention } from './contention.js';
import { locks } from './locks.js';
import { tasks } from './tasks.js';

export const SCENARIOS = [locks, contention, tasks];
