import { checkOptions, checkValue } from '../support/options.js';
import type { CliOptions } from './application.js';
import { main } from './program.js';

export type { CliOptions };

/**
 * Runs the command on the process's command line, and then ends the process. Call it from a file
 * of your own if the app needs a special start.
 */
export function runCli(options: CliOptions): Promise<never> {
  checkOptions('runCli()', options, ['module', 'bootstrap']);
  const hasOneSource = [options?.module, options?.bootstrap].filter(Boolean).length === 1;
  checkValue(hasOneSource, 'runCli()', 'given either "module" or "bootstrap"', options);
  return main(options);
}
