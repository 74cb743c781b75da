import { SchedulingError } from '../../support/errors.js';
import { ALL_PARTITIONS } from '../partitions.js';
import { CLOCK_KEY } from './clock-script.js';
import { isRefusal, type ScriptRunner } from './script-runner.js';

// Hosted services forbid CONFIG, but INFO tells the same.
const SCRIPT = `local info = redis.pcall('INFO', 'memory') return type(info) == 'string' and info or ''`;

/** Rejects if a master that holds a partition may evict keys that have no expiry. */
export async function refuseEviction(runner: ScriptRunner): Promise<void> {
  // These keys are never touched. Their tags lead each call to the master of a partition.
  const keys = ALL_PARTITIONS.map((partition) => `${CLOCK_KEY}:{${partition}}`);
  const groups = await runner.group(keys, (key) => key);
  for (const info of await Promise.all(groups.map(([key]) => memoryInfo(runner, key!)))) {
    const policy = /^maxmemory_policy:(allkeys-\S+)/m.exec(info)?.[1];
    if (policy === undefined || /^maxmemory:0\s*$/m.test(info)) continue;
    throw new SchedulingError(
      'STORE_UNSUPPORTED',
      `This Redis has a memory limit and the maxmemory-policy "${policy}", so it would delete ` +
        `stored schedules when it fills up. Set maxmemory-policy to "noeviction", or keep them ` +
        `in another Redis, Postgres or MySQL.`,
    );
  }
}

/** What INFO says of memory, or nothing if the server does not tell a script. */
async function memoryInfo(runner: ScriptRunner, key: string): Promise<string> {
  // An ACL may forbid the key, and some services refuse a script without one.
  for (const keys of [[runner.keyPrefix + key], []]) {
    try {
      return String(await runner.evaluate([SCRIPT, String(keys.length), ...keys]));
    } catch (error) {
      if (!isRefusal(error)) throw error;
    }
  }
  return '';
}
