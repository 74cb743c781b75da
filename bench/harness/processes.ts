import { AsyncLocalStorage } from 'node:async_hooks';
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { build } from 'esbuild';
import type { Reply } from '../programs/shared/serve.js';
import { ROOT, SCRATCH } from './paths.js';

/** No single step takes this long, unless it hangs. */
const STEP_TIMEOUT_MS = 90_000;
const EXIT_TIMEOUT_MS = 1000;
const PROFILE_TIMEOUT_MS = 15_000;

type Program = (options: never) => Promise<object>;
type Methods<P extends Program> = Awaited<ReturnType<P>>;

/** A program's methods, called from the outside. Calls to one process must not overlap. */
export type Remote<P extends Program> = {
  [K in keyof Methods<P>]: Methods<P>[K] extends (...args: infer A) => infer R
    ? (...args: A) => Promise<Awaited<R>>
    : never;
} & { exit(): Promise<void> };

/** The contestant on whose behalf processes are started. */
export interface Owner {
  /** Where its processes leave CPU profiles, if they do. */
  readonly profileDirectory: string | undefined;
}

const running = new Map<ChildProcess, Owner>();
const owners = new AsyncLocalStorage<Owner>();
let started = 0;

process.once('exit', () => {
  for (const child of running.keys()) child.kill('SIGKILL');
});

/** Contestants run under plain `node`: a TypeScript loader would add to their time and heap. */
export async function compilePrograms(): Promise<void> {
  await build({
    entryPoints: [join(ROOT, 'bench/programs/*.ts')],
    outdir: join(SCRATCH, 'programs'),
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: 'node20',
  });
}

export function programPath(name: string): string {
  return join(SCRATCH, 'programs', `${name}.js`);
}

/** The processes that `work` starts belong to `owner`. */
export function actFor<T>(owner: Owner, work: () => T): T {
  return owners.run(owner, work);
}

/** Starts a file of bench/programs in a process of its own. */
export async function startProgram<P extends Program>(
  name: string,
  options: Parameters<P>[0],
): Promise<Remote<P>> {
  const owner = owners.getStore()!;
  const { profileDirectory } = owner;
  const profiling = profileDirectory && [
    '--cpu-prof',
    `--cpu-prof-dir=${profileDirectory}`,
    `--cpu-prof-name=${name}-${++started}.cpuprofile`,
  ];
  const child = fork(programPath(name), {
    cwd: ROOT,
    execArgv: ['--expose-gc', ...(profiling || [])],
    serialization: 'advanced',
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  running.set(child, owner);
  child.once('exit', () => running.delete(child));

  const call = callerOf(child, name);
  const methods = (await call('open', [options])) as string[];
  const remote = methods.map((method) => [method, (...args: unknown[]) => call(method, args)]);
  return { ...Object.fromEntries(remote), exit: () => stop(child) };
}

export function startPrograms<P extends Program>(
  count: number,
  name: string,
  options: Parameters<P>[0],
): Promise<Remote<P>[]> {
  return Promise.all(Array.from({ length: count }, () => startProgram<P>(name, options)));
}

export async function stopProgramsOf(whose: Owner): Promise<void> {
  await Promise.all([...running.keys()].filter((child) => running.get(child) === whose).map(stop));
}

function callerOf(child: ChildProcess, name: string) {
  let stderr = '';
  child.stderr!.on('data', (text) => (stderr = (stderr + text).slice(-2000)));
  const closed = new AbortController();
  child.once('close', () => closed.abort());

  return async (method: string, args: unknown[]) => {
    const timeout = setTimeout(() => child.kill('SIGKILL'), STEP_TIMEOUT_MS);
    // If the process is gone, the wait below says so.
    child.send({ method, args }, () => {});
    const [reply] = (await once(child, 'message', { signal: closed.signal })
      .catch(() => [{ error: `The process crashed or hung. ${stderr}` }])
      .finally(() => clearTimeout(timeout))) as [Reply];
    if ('error' in reply) throw new Error(`${name}.${method}(): ${reply.error}`);
    return reply.result;
  };
}

async function stop(child: ChildProcess): Promise<void> {
  if (!running.has(child)) return;
  const patienceMs = running.get(child)!.profileDirectory ? PROFILE_TIMEOUT_MS : EXIT_TIMEOUT_MS;
  const timeout = setTimeout(() => child.kill('SIGKILL'), patienceMs);
  child.kill('SIGTERM');
  await once(child, 'exit');
  clearTimeout(timeout);
}
