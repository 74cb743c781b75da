import { setImmediate as nextTurn } from 'node:timers/promises';
import { Command, CommanderError } from 'commander';
import { announceCliCommand } from '../support/passive.js';
import { type CliOptions, controlsOf, loadModule, startApp } from './application.js';
import {
  type CommandSpec,
  COMMANDS,
  LINE_COMMANDS,
  OUTBOX_COMMANDS,
  STORED_COMMANDS,
} from './commands.js';
import type { Flags } from './invocation.js';
import { Terminal } from './terminal.js';

const CRONTAB_HELP = `
To schedule from cron, add this one line to the crontab:
  * * * * * cd /srv/app && node_modules/.bin/nestjs-scheduling run >> schedule.log 2>&1`;

/** Runs the command line and ends the process. With no `source`, `--module` names the app. */
export async function main(source: CliOptions | undefined): Promise<never> {
  const terminal = new Terminal();
  let exitCode = 0;
  const program = createProgram(source === undefined, async (spec, command) => {
    if (!(await perform(spec, command, source, terminal))) exitCode = 1;
  });
  try {
    await program.parseAsync();
  } catch (error) {
    // Commander has printed its own message, or the help.
    if (!(error instanceof CommanderError)) terminal.printError(error);
    exitCode = error instanceof CommanderError ? error.exitCode : 1;
  }
  return terminal.exit(exitCode);
}

function createProgram(
  takesModule: boolean,
  onCommand: (spec: CommandSpec, command: Command) => Promise<void>,
): Command {
  const program = new Command('nestjs-scheduling')
    .description('Runs, lists and controls the scheduled tasks of a NestJS app.')
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('after', CRONTAB_HELP)
    .exitOverride();
  if (takesModule) {
    program.option('-m, --module <path>', 'the file that exports AppModule', 'dist/app.module.js');
  }
  const add = (parent: Command, spec: CommandSpec): void => {
    const command = parent.command(spec.usage).description(spec.description);
    for (const option of spec.options ?? []) command.addOption(option);
    command.action(() => onCommand(spec, command));
  };
  for (const spec of COMMANDS) add(program, spec);
  const schedules = program
    .command('schedules')
    .description('list, show, delete, export and import stored schedules');
  for (const spec of STORED_COMMANDS) add(schedules, spec);
  const lines = program.command('lines').description('see and steer the jobs of one id');
  for (const spec of LINE_COMMANDS) add(lines, spec);
  const outbox = program.command('outbox').description('list, retry and discard its dispatches');
  for (const spec of OUTBOX_COMMANDS) add(outbox, spec);
  return program;
}

async function perform(
  spec: CommandSpec,
  command: Command,
  source: CliOptions | undefined,
  terminal: Terminal,
): Promise<boolean> {
  const { module, ...flags } = command.optsWithGlobals<{ module: string } & Flags>();
  announceCliCommand(command.name());
  const printsData =
    spec.options?.some(({ long }) => long === '--json') || command.name() === 'show';
  if (printsData) terminal.reserveStdout();
  const isQuiet = command.name() !== 'work';
  const app = await startApp(source ?? { module: await loadModule(module) }, isQuiet);

  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= app.close());
  // Closing drains, which ends the command, unless a task ignores its signal.
  const cutOff = stopSignal()
    .then(close)
    .then(() => nextTurn(false));
  try {
    const { args } = command;
    const invocation = { ...controlsOf(app), terminal, name: args[0], args, flags };
    return await Promise.race([cutOff, spec.perform(invocation)]);
  } finally {
    await close();
  }
}

// The listeners stay, since npm and a terminal can each pass on the same signal.
function stopSignal(): Promise<unknown> {
  return new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
}
