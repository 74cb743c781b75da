import { InvalidArgumentError, Option } from 'commander';
import * as control from './control.js';
import type { Invocation } from './invocation.js';
import { requireReach } from './reach.js';
import { run, test, work } from './running.js';

export interface CommandSpec {
  readonly usage: string;
  readonly description: string;
  readonly options?: readonly Option[];
  /** Resolves to whether it succeeded. */
  perform(invocation: Invocation): Promise<boolean>;
}

const JSON_OPTION = new Option('--json', 'print JSON instead of a table');
const YES_OPTION = new Option('--yes', 'do not ask first');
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
    perform: onDemand('list'),
  },
  {
    usage: 'history <name> [id]',
    description: 'show the runs of a task or a stored schedule, with failures in full',
    options: [new Option('--failed', 'only the failures'), ...OUTPUT_OPTIONS],
    perform: onDemand('history'),
  },
  {
    usage: 'replicas',
    description: 'show the live replicas, what each is running, and where they disagree',
    options: OUTPUT_OPTIONS,
    perform: onDemand('replicas'),
  },
  {
    usage: 'limits',
    description: 'the same as "lines list"',
    options: OUTPUT_OPTIONS,
    perform: onDemand('listLines'),
  },
  {
    usage: 'backfills',
    description: "show the progress of every task's backfills",
    options: OUTPUT_OPTIONS,
    perform: onDemand('backfills'),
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
    perform: onDemand('backfill'),
  },
  {
    usage: 'pause [name]',
    description: 'skip one task, or all, until resumed',
    perform: acrossProcesses(control.pause),
  },
  { usage: 'resume [name]', description: 'undo pause', perform: acrossProcesses(control.resume) },
  {
    usage: 'interrupt',
    description: 'stop the sub-minute repeats of "run" commands under way',
    perform: acrossProcesses(control.interrupt),
  },
  { usage: 'down', description: 'enter maintenance mode', perform: acrossProcesses(control.down) },
  { usage: 'up', description: 'leave maintenance mode', perform: acrossProcesses(control.up) },
  {
    usage: 'clear-cache [name]',
    description: 'free the lock of one task, or of all, and abort its holder',
    options: [new Option('--run <id>', 'only this run, whose id "history" shows')],
    perform: acrossProcesses(control.clearCache),
  },
];

/** The commands under `schedules`. */
export const STORED_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'list [handler]',
    description: "show a page of a handler's schedules or, with no handler, count them all",
    options: [
      new Option('--only <kind>', 'only those in trouble').choices(['failing', 'late']),
      new Option('--prefix <text>', 'only ids that start with this'),
      new Option('--after <id>', 'the page that follows this id'),
      new Option('--limit <rows>', 'the size of the page (default: 100)').argParser(readNumber),
      JSON_OPTION,
    ],
    perform: onSchedules(onDemand('listSchedules')),
  },
  {
    usage: 'show <handler> <id>',
    description: 'print one schedule and its history as JSON',
    perform: onSchedules(onDemand('showSchedule')),
  },
  {
    usage: 'delete <handler> <id>',
    description: 'delete one schedule',
    perform: onSchedules(onDemand('deleteSchedule')),
  },
  {
    usage: 'delete-many',
    description: 'delete the schedules with one id or prefix, under all handlers',
    options: [
      new Option('--id <id>', 'those with this id').conflicts('prefix'),
      new Option('--prefix <text>', 'those whose ids start with this'),
      new Option('--handler <name>', 'only those of this handler'),
      YES_OPTION,
    ],
    perform: onSchedules(onDemand('deleteSchedules')),
  },
  {
    usage: 'export <file>',
    description: 'write the schedules to a new file, as JSON Lines',
    options: [new Option('--handler <name>', 'only those of this handler')],
    perform: onSchedules(onDemand('exportSchedules')),
  },
  {
    usage: 'import <file>',
    description: 'set the schedules of a file of JSON Lines',
    perform: onSchedules(onDemand('importSchedules')),
  },
];

/** The commands under `lines`. */
export const LINE_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'list [queue]',
    description: 'show the longest lines of jobs, and what each waits for',
    options: [
      new Option('--after <next>', "a queue's next page"),
      new Option('--limit <rows>', 'the size of the page (default: 25)').argParser(readNumber),
      ...OUTPUT_OPTIONS,
    ],
    perform: onDemand('listLines'),
  },
  {
    usage: 'show <queue> <id>',
    description: "show the lines of one id, with the first job's error",
    options: OUTPUT_OPTIONS,
    perform: onDemand('showLine'),
  },
  {
    usage: 'pause <queue> <id>',
    description: 'start no job of the id until resumed',
    perform: onDemand('pauseLine'),
  },
  { usage: 'resume <queue> <id>', description: 'end a pause', perform: onDemand('resumeLine') },
  {
    usage: 'reset <queue> <id>',
    description: "end a breaker's pause and the hold of a RetryAfter",
    perform: onDemand('resetLine'),
  },
  {
    usage: 'skip <queue> <id>',
    description: 'fail the first job for good, unless it is running',
    options: [new Option('--job <id>', 'only if this job is first'), YES_OPTION],
    perform: onDemand('skipLine'),
  },
  {
    usage: 'purge <queue> <id>',
    description: 'remove all jobs of the id that are neither running nor finished',
    options: [YES_OPTION],
    perform: onDemand('purgeLine'),
  },
];

/** The commands under `outbox`. */
export const OUTBOX_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'list',
    description: 'show how many dispatches wait, and a page of those that are set aside',
    options: [new Option('--after <id>', 'the page that follows this id'), JSON_OPTION],
    perform: onDemand('listOutbox'),
  },
  {
    usage: 'retry [ids...]',
    description: 'have dispatches that are set aside handed over again',
    options: [new Option('--all', 'all that are set aside')],
    perform: onDemand('retryOutbox'),
  },
  {
    usage: 'discard [ids...]',
    description: 'delete dispatches that are set aside',
    options: [
      new Option('--all', 'all that are set aside'),
      new Option('--target <name>', 'instead, all that wait for a queue that is gone').conflicts(
        'all',
      ),
    ],
    perform: onDemand('discardOutbox'),
  },
];

function onDemand(name: keyof typeof import('./on-demand.js')): CommandSpec['perform'] {
  return async (invocation) => (await import('./on-demand.js'))[name](invocation);
}

function acrossProcesses(act: (invocation: Invocation) => Promise<string>): CommandSpec['perform'] {
  return async (invocation) => {
    await requireReach(invocation);
    invocation.terminal.print(await act(invocation));
    return true;
  };
}

function onSchedules(perform: CommandSpec['perform']): CommandSpec['perform'] {
  return async (invocation) => {
    // The first argument is no task's name.
    await requireReach({ ...invocation, name: undefined });
    return perform(invocation);
  };
}

function readNumber(text: string): number {
  if (/^\s*\d[\d,_]*\s*$/.test(text)) return Number(text.replace(/[,_]/g, ''));
  throw new InvalidArgumentError('It must be a whole number.');
}
