import { BECOME_USER } from './user.js';

/** The one line of JSON that a supervisor reads from its stdin. */
export interface Order {
  readonly file: string;
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  readonly user: string | undefined;
  /** The time between SIGTERM and SIGKILL. */
  readonly graceMs: number;
  /** Whether stderr goes to descriptor 4. Only one pipe for both streams can keep their order. */
  readonly keepsStderrApart?: boolean;
}

/** A line of JSON on a supervisor's stdout: that the program started, could not, or ended. */
export interface ProgramReport {
  readonly pid?: number;
  readonly startError?: string;
  readonly exitCode?: number | null;
  readonly signal?: string | null;
}

/**
 * The source of the process that stands between the app and a program. It starts the program in a
 * process group of its own, with its output on descriptor 3, and lives as long as that group. When
 * its stdin closes it kills the group, so a request to stop and the app's death are the same thing.
 * It is text so that it survives bundling, and in Node because some images have no shell.
 */
export const SUPERVISOR = `
const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const { closeSync, writeSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
${BECOME_USER}

// What ends the app, be it "killall node" or a signal to the whole service, must spare us.
process.title = 'task-supervisor';
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => {});

const isWindows = process.platform === 'win32';
const orders = require('node:readline').createInterface({ input: process.stdin });
const dismissed = new Promise((resolve) => orders.once('close', resolve));
process.stdin.on('error', () => {});
orders.on('error', () => orders.close());
orders.once('line', (line) => supervise(JSON.parse(line)).finally(() => process.exit()));

async function supervise({ file, args, env, user, graceMs, keepsStderrApart }) {
  const stdio = ['ignore', 3, keepsStderrApart ? 4 : 3];
  let child;
  try {
    if (user !== undefined) Object.assign(env, becomeUser(user));
    child = spawn(file, args, { env, stdio, detached: !isWindows });
    await once(child, 'spawn');
  } catch (error) {
    return tell({ startError: String(error.code) });
  }
  closeSync(3);
  if (keepsStderrApart) closeSync(4);
  tell({ pid: child.pid });

  // Where nothing reaps orphans, as in many containers, the dead stay in their group for ever.
  let areAllDead = false;
  dismissed.then(async () => {
    if (isWindows) return spawnSync('taskkill', ['/pid', String(child.pid), '/t', '/f']);
    signalGroup(child, 'SIGTERM');
    await sleep(graceMs);
    signalGroup(child, 'SIGKILL');
    await sleep(250);
    areAllDead = true;
  });

  const [exitCode, signal] = await once(child, 'exit');
  tell({ exitCode, signal });
  while (!isWindows && !areAllDead && signalGroup(child, 0)) await sleep(20);
}

function signalGroup({ pid }, signal) {
  try {
    return process.kill(-pid, signal);
  } catch {
    return false;
  }
}

function tell(report) {
  try {
    writeSync(1, JSON.stringify(report) + '\\n');
  } catch {
    // The app is gone.
  }
}`;
