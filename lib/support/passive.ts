/**
 * Set in the environment of a process that boots the app only to run one command. It must start no
 * scheduler, queue worker or `@Cron` timer.
 */
export const PASSIVE_VARIABLE = 'NESTJS_SCHEDULING_PASSIVE';

// On the process, because the app may load another build of this library than the CLI did. Not in
// the environment, which the programs that tasks start would inherit.
const CLI_COMMAND = Symbol.for('nestjs-scheduling:cli-command');
const ENTRY_FILE = Symbol.for('nestjs-scheduling:entry-file');

/** Tells the app that is about to boot which CLI command it serves. Nest's REPL counts as one. */
export function announceCliCommand(name: string): void {
  Reflect.set(process, CLI_COMMAND, name);
}

export function cliCommand(): string | undefined {
  return Reflect.get(process, CLI_COMMAND) as string | undefined;
}

/** Tells the app which file of its own the CLI loaded, since the process began in the CLI's. */
export function announceEntryFile(path: string): void {
  Reflect.set(process, ENTRY_FILE, path);
}

export function entryFile(): string | undefined {
  return (Reflect.get(process, ENTRY_FILE) as string | undefined) ?? process.argv[1];
}

/** Whether this process is a `schedule.command` child, the REPL, or any CLI command but `work`. */
export function isPassive(): boolean {
  const command = cliCommand();
  return command === undefined ? Boolean(process.env[PASSIVE_VARIABLE]) : command !== 'work';
}
