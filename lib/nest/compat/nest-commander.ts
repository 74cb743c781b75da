import type { ModulesContainer } from '@nestjs/core';
import { wrappersOf } from './container.js';

interface CommanderOptions {
  serviceErrorHandler?: ((error: unknown) => unknown) | undefined;
}

/** nest-commander prints what a command throws and exits with 0, which would count as a success. */
export function exitWithFailureOnThrow(modules: ModulesContainer): void {
  for (const { token, instance } of wrappersOf([...modules.values()])) {
    if (typeof token !== 'symbol' || token.description !== 'CommanderOptions') continue;
    const options = instance as CommanderOptions;
    const handle = options.serviceErrorHandler ?? ((error) => process.stderr.write(String(error)));
    options.serviceErrorHandler = (error) => {
      // With an `errorHandler`, commander also throws to end a `--help`.
      if ((error as { exitCode?: unknown } | undefined)?.exitCode !== 0) process.exitCode ||= 1;
      return handle(error);
    };
  }
}
