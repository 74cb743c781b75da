import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import type { SchedulingStore } from '../stores/store.js';
import { SchedulingError } from '../support/errors.js';
import { readText } from '../support/options.js';
import { entryFile } from '../support/passive.js';
import { messageOf } from '../support/text.js';
import { DEFAULT_PREFIX } from './compat/bullmq.js';

export function chooseNamespace(
  explicit: string | undefined,
  stores: readonly Pick<SchedulingStore, 'scope'>[],
  bullPrefix = DEFAULT_PREFIX,
): string {
  if (explicit !== undefined) return readText('The "namespace" of SchedulingModule', explicit);
  const name = nearestPackageName(process.cwd()) ?? nearestPackageName(entryDirectory());
  if (name) return bullPrefix === DEFAULT_PREFIX ? name : `${name}+${bullPrefix}`;
  if (stores.every((store) => store.scope === 'process')) return 'app';
  throw new SchedulingError(
    'INVALID_OPTION',
    `SchedulingModule found no package.json with a name in or above ${process.cwd()} or ` +
      `${entryDirectory()}, and needs one to keep this app's tasks apart from others in the ` +
      `store. Set the "namespace" option.`,
  );
}

/** Where the app's code is. A launcher in node_modules must not lend the app its own name. */
function entryDirectory(): string {
  const file = entryFile();
  if (file === undefined) return process.cwd();
  const directory = dirname(existsSync(file) ? realpathSync(file) : file);
  return `${directory}${sep}`.split(`${sep}node_modules${sep}`)[0] || sep;
}

function nearestPackageName(directory: string): string | undefined {
  const name = nameIn(join(directory, 'package.json'));
  if (typeof name === 'string' && name.trim() !== '') return name.trim();
  return dirname(directory) === directory ? undefined : nearestPackageName(dirname(directory));
}

function nameIn(file: string): unknown {
  if (!existsSync(file)) return undefined;
  try {
    // `trim` also drops the byte order mark that Windows editors write.
    return (JSON.parse(readFileSync(file, 'utf8').trim()) as { name?: unknown }).name;
  } catch (cause) {
    throw new SchedulingError(
      'INVALID_OPTION',
      `SchedulingModule takes its namespace from ${file}, and cannot read it: ` +
        `${messageOf(cause)}. Repair the file, or set the "namespace" option.`,
      { cause },
    );
  }
}
