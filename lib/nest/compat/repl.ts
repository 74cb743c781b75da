import { Logger } from '@nestjs/common';

/** Whether `repl()` of @nestjs/core is booting the app. Its logger is the only sign of that. */
export function isRepl(): boolean {
  return new Logger().localInstance?.constructor?.name === 'ReplLogger';
}
