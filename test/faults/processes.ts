import { type ChildProcess, execFileSync, fork } from 'node:child_process';
import { on, once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { machineTime, type Recorder } from './history.js';
import { type ReplicaSettings, TRY_AGAIN } from './workload.js';

const PROGRAMS = ['app', 'observer', 'recipe'] as const;
type Program = (typeof PROGRAMS)[number];
/** As under an orchestrator, a process that outlasts this after SIGTERM is killed. */
const GRACE_MS = 10_000;

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** In a process of its own, because esbuild's synchronous build hangs under tsx. */
function stallThreadProgram() {
  const bundler = JSON.stringify(pathOf('../../scripts/shared/stall-thread.js'));
  const print = ['--print', `require(${bundler}).bundleStallThread()`];
  return execFileSync(process.execPath, print, { encoding: 'utf8' });
}

/** As in the library's own build, the stall thread's code is finished before any process starts. */
const embedStallThread: Plugin = {
  name: 'embed-stall-thread',
  setup: ({ onLoad }) =>
    onLoad({ filter: /thread-program\.ts$/ }, () => ({
      contents: `export const threadProgram = ${JSON.stringify(stallThreadProgram())};`,
    })),
};

/** A directory for one run's history and logs, with the programs bundled so that they boot fast. */
export async function prepareDirectory() {
  await mkdir(pathOf('../../.tmp'), { recursive: true });
  const directory = await mkdtemp(pathOf('../../.tmp/faults-'));
  await build({
    entryPoints: PROGRAMS.map((program) => pathOf(`./replica/${program}.ts`)),
    outdir: directory,
    plugins: [embedStallThread],
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    tsconfigRaw: { compilerOptions: { experimentalDecorators: true } },
  });
  return directory;
}

/** One child process of the suite. */
export class Child {
  private static count = 0;
  /** Resolves once it has booted, or exited. */
  readonly booted: Promise<unknown>;
  readonly exited: Promise<unknown>;
  exitedAt = Infinity;
  private readonly process: ChildProcess;
  private isMeantToExit = false;
  private commands = 0;

  constructor(
    program: Program,
    settings: ReplicaSettings,
    private readonly record: Recorder,
    skewMs = 0,
  ) {
    const log = join(settings.directory, `${program}-${++Child.count}.log`);
    const output = openSync(log, 'a');
    this.process = fork(join(settings.directory, `${program}.js`), [JSON.stringify(settings)], {
      execArgv: [],
      env: { ...process.env, SKEW_MS: String(skewMs) },
      stdio: ['ignore', output, output, 'ipc'],
    });
    closeSync(output);
    this.exited = once(this.process, 'exit').then(([code, signal]) => {
      this.exitedAt = machineTime();
      if (!this.isMeantToExit && code !== TRY_AGAIN) {
        record({ type: 'crash', log, cause: signal ?? `code ${code}` });
      }
    });
    this.booted = Promise.race([once(this.process, 'message'), this.exited]);
  }

  get isAlive() {
    return this.exitedAt === Infinity;
  }

  get pid() {
    return this.process.pid!;
  }

  /** Resolves to the answer once the process has carried out the command, or to nothing if it exits. */
  async command(command: string, argument?: unknown) {
    await this.booted;
    const id = ++this.commands;
    const answered = async () => {
      for await (const [answer] of on(this.process, 'message')) {
        if (answer.id === id) return answer.result;
      }
    };
    this.process.send({ command, argument, id }, () => undefined);
    return Promise.race([answered(), this.exited]);
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT') {
    this.process.kill(signal);
  }

  async stop(signal: 'SIGKILL' | 'SIGTERM') {
    this.isMeantToExit = true;
    this.end(signal);
    const timer = setTimeout(() => this.end('SIGKILL'), GRACE_MS);
    await this.exited;
    clearTimeout(timer);
  }

  private end(signal: 'SIGKILL' | 'SIGTERM') {
    if (!this.isAlive) return;
    this.record({ type: 'exit', of: this.pid, isGraceful: signal === 'SIGTERM' });
    this.process.kill(signal);
  }
}
