import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const SIGNALS = ['SIGINT', 'SIGTERM'];

/** The repository's root folder. */
export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a program from the root, on this terminal, and tells whether it succeeded. */
export async function succeeds(program, args = [], { env, stdio = 'inherit' } = {}) {
  const PATH = [resolve(root, 'node_modules', '.bin'), process.env.PATH].join(delimiter);
  const child = spawn(program, args, {
    cwd: root,
    stdio,
    env: { ...process.env, PATH, ...env },
    // On Windows, npm and the programs that it installs are batch files.
    shell: process.platform === 'win32',
  });
  const passOn = (signal) => {
    child.kill(signal);
    child.once('exit', () => process.exit(128 + constants.signals[signal]));
  };
  for (const signal of SIGNALS) process.on(signal, passOn);
  const [code] = await once(child, 'close');
  for (const signal of SIGNALS) process.off(signal, passOn);
  return code === 0;
}

/** Like `succeeds`, but ends this script if the program fails. */
export async function run(program, args = [], options = {}) {
  if (!(await succeeds(program, args, options))) fail(`Failed: ${[program, ...args].join(' ')}`);
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}

export function readJson(path) {
  return JSON.parse(readFileSync(resolve(root, path), 'utf8'));
}

/** The file at `path`, or every file below it. */
export function filesIn(path) {
  if (!statSync(resolve(root, path)).isDirectory()) return [path];
  return readdirSync(resolve(root, path)).flatMap((name) => filesIn(join(path, name)));
}
