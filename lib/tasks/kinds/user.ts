import { spawnSync } from 'node:child_process';
import { SchedulingError } from '../../support/errors.js';

/**
 * Source for a helper process: takes on a user's ids and groups, and returns that user's
 * variables. The `uid` option of `spawn` would drop the groups, and takes no names.
 */
export const BECOME_USER = `
function becomeUser(user) {
  process.seteuid(/^[0-9]+$/.test(user) ? Number(user) : user);
  const { uid, gid, username, homedir } = require('node:os').userInfo();
  if (uid !== process.getuid()) {
    process.seteuid(process.getuid());
    process.initgroups(username, gid);
    process.setgid(gid);
    process.setuid(uid);
  }
  return { HOME: homedir, USER: username, LOGNAME: username };
}`;

const TRY_USER = `${BECOME_USER}
try {
  becomeUser(process.argv[1]);
  process.stdout.write('usable');
} catch (error) {
  process.stdout.write(error.code === 'EPERM' ? 'forbidden' : 'unknown');
}`;

const usableUsers = new Set<string>();

/** The environment of a helper process, which must not load the app's agents or a debugger. */
export function helperEnvironment(): NodeJS.ProcessEnv {
  return { ...process.env, NODE_OPTIONS: '' };
}

/** Refuses a user that does not exist and, if it `mustSwitch`, one that we cannot become. */
export function checkUser(user: string, mustSwitch: boolean): void {
  if (usableUsers.has(user)) return;
  if (process.platform === 'win32') throw refusal(user, 'is not supported on Windows');
  const { stdout: verdict } = spawnSync(process.execPath, ['-e', TRY_USER, '--', user], {
    env: helperEnvironment(),
    encoding: 'utf8',
  });
  if (verdict === 'usable') usableUsers.add(user);
  else if (verdict === 'unknown') throw refusal(user, 'names no user of this machine');
  else if (verdict !== 'forbidden') throw refusal(user, 'could not be checked');
  else if (mustSwitch) throw refusal(user, 'needs the app to run as root, or as that user');
}

function refusal(user: string, problem: string): SchedulingError {
  return new SchedulingError('INVALID_SCHEDULE', `user('${user}') ${problem}.`);
}
