import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The repository's root folder. */
export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a program from the root, on this terminal, and tells whether it succeeded. */
export async function succeeds(program, args = [], env = {}) {
  const PATH = [join(root, 'node_modules', '.bin'), process.env.PATH].join(delimiter);
  const child = spawn(program, args, {
    cwd: root,
    stdio: 'inherit',
    env: { ...process.env, PATH, ...env },
    // On Windows, npm and the programs that it installs are batch files.
    shell: process.platform === 'win32',
  });
  const [code] = await once(child, 'exit');
  return code === 0;
}

/** Like `succeeds`, but ends this script if the program fails. */
export async function run(program, args = [], env = {}) {
  if (!(await succeeds(program, args, env))) fail(`Failed: ${[program, ...args].join(' ')}`);
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}
