import { SchedulingError } from '../../support/errors.js';
import { ALL_PARTITIONS } from '../partitions.js';
import { CLOCK_KEY } from './clock-script.js';
import { isRefusal, type ScriptRunner } from './script-runner.js';

// Hosted services forbid CONFIG, but INFO tells the same.
const SCRIPT = `local info = redis.pcall('INFO', ARGV[1]) return type(info) == 'string' and info or ''`;

/** Redis's own policies that spare keys with no expiry. Any other name may mean anything. */
const SPARES_INDEX = /^volatile-(lru|lfu|lrm|random|ttl)$/;

/** Rejects if a master that holds a partition may evict keys that have no expiry. */
export async function refuseEviction(runner: ScriptRunner): Promise<void> {
  const policy = (await evictionPolicies(runner)).find((each) => !SPARES_INDEX.test(each));
  if (policy === undefined) return;
  throw new SchedulingError(
    'STORE_UNSUPPORTED',
    `This Redis has the maxmemory-policy "${policy}", so it may delete stored schedules when it ` +
      `fills up. Turn eviction off ("noeviction"), or keep them in another Redis, Postgres or MySQL.`,
  );
}

/** How the masters are set up to lose data. */
export async function dataRisks(runner: ScriptRunner): Promise<string[]> {
  const [[policy], persistence] = await Promise.all([
    evictionPolicies(runner),
    infoOfMasters(runner, 'persistence'),
  ]);
  const risks: string[] = [];
  if (policy) risks.push(`when it fills up (its maxmemory-policy is "${policy}")`);
  if (persistence.some((info) => /^aof_enabled:0/m.test(info))) {
    risks.push('when it restarts, back to its last snapshot if it takes any (appendonly is off)');
  }
  return risks;
}

/** The policy of each master that evicts anything. */
async function evictionPolicies(runner: ScriptRunner): Promise<string[]> {
  return (await infoOfMasters(runner, 'memory')).flatMap((info) => {
    const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1] ?? 'noeviction';
    // A service with a policy of its own may also have a limit that it does not show.
    const hasNoLimit = /^(allkeys|volatile)-/.test(policy) && /^maxmemory:0\s*$/m.test(info);
    return policy === 'noeviction' || hasNoLimit ? [] : [policy];
  });
}

async function infoOfMasters(runner: ScriptRunner, section: string): Promise<string[]> {
  // These keys are never touched. Their tags lead each call to the master of a partition.
  const keys = ALL_PARTITIONS.map((partition) => `${CLOCK_KEY}:{${partition}}`);
  const groups = await runner.group(keys, (key) => key);
  return Promise.all(groups.map(([key]) => infoAt(runner, key!, section)));
}

/** A section of INFO, or nothing if the server does not tell a script. */
async function infoAt(runner: ScriptRunner, key: string, section: string): Promise<string> {
  // An ACL may forbid the key, and some services refuse a script without one.
  for (const keys of [[runner.keyPrefix + key], []]) {
    try {
      return String(await runner.evaluate([SCRIPT, String(keys.length), ...keys, section]));
    } catch (error) {
      if (!isRefusal(error)) throw error;
    }
  }
  return '';
}
