import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { readJson, root } from '../../scripts/shared/run.js';

export { root };
export const manifest = readJson('package.json');

/** Starts a command as a user's shell would, and collects what it prints. */
export function start([program, ...args]: string[], { cwd = root, env = {}, ...options } = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(NODE_ENV|NODE_PATH|REDIS_URL|FORCE_COLOR|VITEST.*)$/.test(name),
  );
  const child = spawn(program, args, {
    cwd,
    env: { ...Object.fromEntries(inherited), NO_COLOR: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    ...options,
  });
  const printed = { stdout: '', output: '' };
  child.stdout.on('data', (chunk) => (printed.stdout += chunk));
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => (printed.output += chunk));
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...printed }));
  return { child, ended, output: () => printed.output };
}

/** Runs a command and resolves to its standard output. A failure shows all that it printed. */
export async function run(command: string[], options = {}) {
  const { code, stdout, output } = await start(command, options).ended;
  if (code !== 0) throw new Error(`${command.join(' ')} ended with code ${code}:\n${output}`);
  return stdout;
}

/** A folder that is removed after the file's tests. Call it at the top level. */
export async function scratchFolder(parent = tmpdir()) {
  const folder = await realpath(await mkdtemp(join(parent, 'scheduling-')));
  afterAll(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

/** Builds the library and packs it into `folder`. */
export async function pack(folder: string) {
  const [{ filename, files }] = JSON.parse(
    await run(['npm', 'pack', '--json', '--pack-destination', folder]),
  );
  return { tarball: join(folder, filename), files: files.map(({ path }) => path) };
}
