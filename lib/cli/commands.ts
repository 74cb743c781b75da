import { Option } from 'commander';
import type { Controls } from '../nest/controls.js';
import { SchedulingError } from '../support/errors.js';
import { backfill } from './backfill.js';
import { history } from './history.js';
import { list } from './list.js';
import { requireReach } from './reach.js';
import { run, test, work } from './running.js';
import { backfills, limits, replicas } from './status.js';
import type { Terminal } from './terminal.js';

/** The options on the command line. */
export interface Flags {
  readonly json?: boolean;
  readonly next?: boolean;
  readonly timezone?: string;
  readonly failed?: boolean;
  readonly run?: string;
  readonly from?: string;
  readonly to?: string;
  readonly detach?: boolean;
  readonly cancel?: boolean;
  readonly only?: 'failing' | 'late';
  readonly prefix?: string;
  readonly after?: string;
  readonly limit?: number;
  readonly handler?: string;
}

/** A booted app, and what the command line asks of it. */
export interface Invocation extends Controls {
  readonly terminal: Terminal;
  /** The task that was named, if any. */
  readonly name: string | undefined;
  readonly args: readonly string[];
  readonly flags: Flags;
}

export interface CommandSpec {
  readonly usage: string;
  readonly description: string;
  readonly options?: readonly Option[];
  /** Resolves to whether it succeeded. */
  perform(invocation: Invocation): Promise<boolean>;
}

const JSON_OPTION = new Option('--json', 'print JSON instead of a table');
const OUTPUT_OPTIONS = [
  new Option('--timezone <zone>', 'show times in this zone (default: UTC)').conflicts('json'),
  JSON_OPTION,
];

export const COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'run',
    description: 'run what is due this minute, then exit (for the crontab)',
    perform: run,
  },
  {
    usage: 'work',
    description: 'run the scheduler and the queue workers until stopped',
    perform: work,
  },
  {
    usage: 'list',
    description: 'show each task with its schedule, next run and lock',
    options: [new Option('--next', 'sort by the next run'), ...OUTPUT_OPTIONS],
    perform: list,
  },
  {
    usage: 'history <name> [id]',
    description: 'show the runs of a task or a stored schedule, with failures in full',
    options: [new Option('--failed', 'only the failures'), ...OUTPUT_OPTIONS],
    perform: history,
  },
  {
    usage: 'replicas',
    description: 'show the live replicas, what each is running, and where they disagree',
    options: OUTPUT_OPTIONS,
    perform: replicas,
  },
  {
    usage: 'limits',
    description: 'show the longest lines of jobs that wait for a limit',
    options: [JSON_OPTION],
    perform: limits,
  },
  {
    usage: 'backfills',
    description: "show the progress of every task's backfills",
    options: OUTPUT_OPTIONS,
    perform: backfills,
  },
  {
    usage: 'test <name>',
    description: 'run one task now, whatever its schedule says',
    perform: test,
  },
  {
    usage: 'backfill <name>',
    description: 'have each occurrence of a past range run, and show the progress',
    options: [
      new Option('--from <date>', "the start, such as 2027-03-01, in the task's zone"),
      new Option('--to <date>', 'the end, which is included (default: now)'),
      new Option('--detach', 'exit without waiting for the runs'),
      new Option('--cancel', "stop the task's backfills").conflicts(['from', 'to', 'detach']),
    ],
    perform: backfill,
  },
  {
    usage: 'pause [name]',
    description: 'skip one task, or all, until resumed',
    perform: acrossProcesses(pause),
  },
  { usage: 'resume [name]', description: 'undo pause', perform: acrossProcesses(resume) },
  {
    usage: 'interrupt',
    description: 'stop the sub-minute repeats of "run" commands under way',
    perform: acrossProcesses(interrupt),
  },
  { usage: 'down', description: 'enter maintenance mode', perform: acrossProcesses(down) },
  { usage: 'up', description: 'leave maintenance mode', perform: acrossProcesses(up) },
  {
    usage: 'clear-cache [name]',
    description: 'free the lock of one task, or of all, and abort its holder',
    options: [new Option('--run <id>', 'only this run, whose id "history" shows')],
    perform: acrossProcesses(clearCache),
  },
];

/** A command whose whole point is its effect on other processes. `act` says what it did. */
function acrossProcesses(act: (invocation: Invocation) => Promise<string>): CommandSpec['perform'] {
  return async (invocation) => {
    await requireReach(invocation);
    invocation.terminal.print(await act(invocation));
    return true;
  };
}

async function pause({ registry, name }: Invocation): Promise<string> {
  await (name === undefined ? registry.pauseAll() : registry.pause(name));
  return name === undefined ? 'Paused the schedule.' : `Paused "${name}".`;
}

async function resume({ registry, name }: Invocation): Promise<string> {
  await (name === undefined ? registry.resumeAll() : registry.resume(name));
  if (name !== undefined) {
    const { paused } = await registry.get(name);
    return `Resumed "${name}".${paused ? ' The whole schedule is still paused: run "resume".' : ''}`;
  }
  const paused = (await registry.list()).filter((row) => row.paused).map((row) => `"${row.name}"`);
  const rest = paused.length > 0 ? ` Still paused by name: ${paused.join(', ')}.` : '';
  return `Resumed the schedule.${rest}`;
}

async function interrupt({ scheduler }: Invocation): Promise<string> {
  await Promise.all(scheduler.clustersInUse().map(({ switches }) => switches.interrupt()));
  return 'Interrupted. "run" commands under way start no more repeats.';
}

async function down({ registry }: Invocation): Promise<string> {
  await registry.enterMaintenance();
  return 'Maintenance mode is on.';
}

async function up({ registry }: Invocation): Promise<string> {
  await registry.leaveMaintenance();
  return 'Maintenance mode is off.';
}

async function clearCache({ registry, name, flags: { run: runId } }: Invocation): Promise<string> {
  if (runId !== undefined) {
    if (name === undefined) {
      throw new SchedulingError('INVALID_OPTION', '--run needs the name of its task.');
    }
    const wasHeld = await registry.releaseLock(name, { runId });
    return `Run ${runId} of "${name}" ${wasHeld ? 'has lost its lock' : 'holds no lock'}.`;
  }
  const names = name === undefined ? (await registry.list()).map((row) => row.name) : [name];
  const wereHeld = await Promise.all(names.map((task) => registry.releaseLock(task)));
  const freed = names.filter((_task, index) => wereHeld[index]);
  return freed.map((task) => `Freed the lock of "${task}".`).join('\n') || 'No lock was held.';
}
