import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DynamicModule, INestApplicationContext, LogLevel, Type } from '@nestjs/common';
import type { Controls } from '../nest/controls.js';
import { CONTROLS } from '../nest/tokens.js';
import { SchedulingError } from '../support/errors.js';
import { announceEntryFile } from '../support/passive.js';

/** How `runCli` gets at the app. Give one of the two. */
export interface CliOptions {
  /** The app's root module. */
  readonly module?: Type | DynamicModule;
  /** Creates the app, without listening on a port. The CLI initialises and closes it. */
  readonly bootstrap?: () => INestApplicationContext | Promise<INestApplicationContext>;
}

const PROBLEMS: LogLevel[] = ['fatal', 'error', 'warn'];
const EVERYTHING: LogLevel[] = [...PROBLEMS, 'log', 'debug', 'verbose'];

/** With `isQuiet` Nest logs only problems until the app has booted. */
export async function startApp(
  { module, bootstrap }: CliOptions,
  isQuiet: boolean,
): Promise<INestApplicationContext> {
  if (bootstrap) return (await bootstrap()).init();
  const { NestFactory } = await import('@nestjs/core');
  const logger = isQuiet ? PROBLEMS : undefined;
  const app = await NestFactory.createApplicationContext(module!, { abortOnError: false, logger });
  if (isQuiet) app.useLogger(EVERYTHING);
  return app;
}

/** @internal Its type leads to those of bullmq, which an app without queues lacks. */
export function controlsOf(app: INestApplicationContext): Controls {
  try {
    return app.get<Controls>(CONTROLS);
  } catch {
    throw new SchedulingError(
      'INVALID_OPTION',
      'The app has no scheduler. Import SchedulingModule.forRoot() in its root module.',
    );
  }
}

/** For the executable only: the CommonJS build could not import a URL. */
export async function loadModule(file: string): Promise<Type> {
  const path = resolve(file);
  if (!existsSync(path)) {
    throw new SchedulingError(
      'INVALID_OPTION',
      `There is no file ${path}. Build the app and run this from its directory, ` +
        `or name the compiled root module with --module.`,
    );
  }
  announceEntryFile(path);
  type Exports = { AppModule?: Type; default?: Exports };
  const loaded = (await import(pathToFileURL(path).href)) as Exports;
  // Node cannot always see the names that a CommonJS file exports.
  const root = loaded.AppModule ?? loaded.default?.AppModule;
  if (root) return root;
  throw new SchedulingError(
    'INVALID_OPTION',
    `${path} does not export AppModule. Export the root module under that name, ` +
      `or pass it to runCli() of 'nestjs-scheduling/cli'.`,
  );
}
