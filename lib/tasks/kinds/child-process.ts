import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { settlesWithin, systemClock } from '../../support/clock.js';
import { contain, ignore } from '../../support/contain.js';
import type { Tail } from '../output/tail.js';
import type { TaskContext } from '../run/task-context.js';
import { type ProgramReport, type Order, SUPERVISOR } from './supervisor.js';
import { helperEnvironment } from './user.js';

/** How long to read on after a kill. A process that left the group can hold the output open. */
const LAST_OUTPUT_MS = 250;

/**
 * Runs a program under a supervisor, and settles only when its whole process group is gone. It
 * rejects with the reason of `signal` if that cut the program short, and never with another error.
 * `stderr` gets what comes through the pipe that has that stream.
 */
export async function runSupervised(
  order: Order,
  { signal, write }: TaskContext,
  stderr: Tail,
): Promise<ProgramReport> {
  signal.throwIfAborted();
  let supervisor: ChildProcess;
  try {
    supervisor = await startSupervisor(order);
  } catch (error) {
    return { startError: String((error as NodeJS.ErrnoException).code) };
  }
  const stdin = supervisor.stdin!.on('error', ignore);
  const pipes = supervisor.stdio.slice(3) as Readable[];
  const dismiss = (): void => void stdin.end();
  const aborted = once(signal, 'abort');
  const gone = once(supervisor, 'exit');
  if (signal.aborted) dismiss();
  else stdin.write(`${JSON.stringify(order)}\n`);
  void aborted.then(dismiss);

  const copied = Promise.all(
    pipes.map((pipe) => copy(pipe, write, pipe === pipes.at(-1) ? stderr : undefined)),
  );
  const report = await follow(supervisor.stdout!, () => void copied.then(dismiss));
  const [status] = await gone;
  // Someone killed the supervisor, so nothing guards the group any more.
  if (status !== 0 && report.pid) contain(() => process.kill(-report.pid!, 'SIGKILL'), ignore);
  if (!signal.aborted) await Promise.race([copied, aborted]);
  if (!signal.aborted) return report;

  await settlesWithin(systemClock, LAST_OUTPUT_MS, copied);
  for (const pipe of pipes) pipe.destroy();
  throw signal.reason;
}

async function startSupervisor({ keepsStderrApart }: Order): Promise<ChildProcess> {
  const supervisor = spawn(process.execPath, ['-e', SUPERVISOR], {
    env: helperEnvironment(),
    stdio: ['pipe', 'pipe', 'ignore', 'pipe', ...(keepsStderrApart ? ['pipe' as const] : [])],
    // Out of reach of Ctrl+C and of a kill aimed at the app's own process group.
    detached: true,
    windowsHide: true,
  });
  await once(supervisor, 'spawn');
  return supervisor;
}

/** Collects what the supervisor tells, up to its own end. */
async function follow(stdout: Readable, onProgramExit: () => void): Promise<ProgramReport> {
  const report: ProgramReport = {};
  for await (const line of createInterface({ input: stdout })) {
    Object.assign(report, JSON.parse(line));
    if ('exitCode' in report) onProgramExit();
  }
  return report;
}

// Awaiting each write holds the program back to the pace of the output file.
async function copy(output: Readable, write: TaskContext['write'], tail?: Tail): Promise<void> {
  try {
    for await (const chunk of output) {
      tail?.add(chunk as Buffer);
      await write(chunk as Buffer);
    }
  } catch {
    // The pipe was closed under a program that had been killed.
  }
}
