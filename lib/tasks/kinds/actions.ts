import { existsSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { SchedulingError } from '../../support/errors.js';
import type { TaskAction, TaskKind } from '../definition/task-definition.js';
import type { Host } from '../host.js';
import { type Program, runProgram } from './program.js';

/** The arguments of a program. Each reaches it as it is, with no shell in between. */
export type ProgramArguments = readonly (string | number)[];

export type Action = Omit<TaskAction, 'origin'>;

/** Whether tasks of this kind start a child process. */
export function isProcess(kind: TaskKind): boolean {
  return kind === 'exec' || kind === 'command';
}

export function execAction(given: string, args: ProgramArguments): Action {
  const file = readProgramName('The program', given);
  if (!existsSync(file)) refuseCommandLine(file);
  // Its folder can differ between replicas, and they must agree on the name.
  const name = basename(file);
  const label = `The program "${name}"`;
  return processAction('exec', name, { label, file, args: readArguments(args), isPassive: false });
}

export function commandAction(host: Host, given: string, args: ProgramArguments): Action {
  const name = readProgramName('The command', given);
  refuseCommandLine(name);
  return processAction('command', name, {
    label: `The command "${name}"`,
    file: process.execPath,
    args: [...locateEntry(host), name, ...readArguments(args)],
    isPassive: true,
  });
}

function processAction(kind: TaskKind, defaultName: string, program: Program): Action {
  return { kind, defaultName, perform: (run) => runProgram(program, run) };
}

function locateEntry({ commandEntry }: Host): string[] {
  if (!commandEntry) {
    throw mistake(
      `It needs the "commandEntry" option of SchedulingModule: the file that starts the app's ` +
        `CLI, such as 'dist/cli.js'.`,
    );
  }
  const path = resolve(commandEntry.at(-1)!);
  const file = [path, `${path}.js`].find((one) => existsSync(one) && statSync(one).isFile());
  if (file) return [...commandEntry.slice(0, -1), file];
  throw mistake(`The "commandEntry" option names ${path}, which is no file. Is the app built?`);
}

// The messages from here on show no value, since it may be an argument.
function readProgramName(what: string, value: unknown): string {
  if (typeof value === 'string' && value.trim() !== '') return value.trim();
  throw mistake(`${what} must be given by name, with its arguments as a list after that.`);
}

function refuseCommandLine(text: string): void {
  const [first, ...rest] = text.split(/\s+/);
  if (rest.length === 0) return;
  throw mistake(
    `It was given a whole command line, but no shell splits it. ` +
      `Pass the arguments as a list, as in ('${first!.replace(/=.*/, '=...')}', ['--flag', 'value']).`,
  );
}

function readArguments(args: unknown): string[] {
  if (!Array.isArray(args)) throw mistake(`The arguments must be a list, as in ['--force'].`);
  return Array.from(args, (value: unknown, index) => {
    if (Number.isFinite(value)) return String(value);
    if (typeof value === 'string' && !value.includes('\0')) return value;
    const hint = value === undefined ? ' It is undefined: is an environment variable unset?' : '';
    throw mistake(`Argument ${index + 1} must be a number, or text without a NUL.${hint}`);
  });
}

function mistake(message: string): SchedulingError {
  return new SchedulingError('INVALID_SCHEDULE', message);
}
