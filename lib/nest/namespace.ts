import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { SchedulingStore } from '../stores/store.js';
import { SchedulingError } from '../support/errors.js';
import { readText } from '../support/options.js';

const BULL_DEFAULT_PREFIX = 'bull';

export function chooseNamespace(
  explicit: string | undefined,
  stores: readonly Pick<SchedulingStore, 'scope'>[],
  bullPrefix = BULL_DEFAULT_PREFIX,
): string {
  if (explicit !== undefined) return readText('The "namespace" of SchedulingModule', explicit);
  const name = nearestPackageName(process.cwd());
  if (name) return bullPrefix === BULL_DEFAULT_PREFIX ? name : `${name}+${bullPrefix}`;
  if (stores.every((store) => store.scope === 'process')) return 'app';
  throw new SchedulingError(
    'INVALID_OPTION',
    `SchedulingModule found no package.json with a name in or above ${process.cwd()}, and needs ` +
      `one to keep this app's tasks apart from others in the store. Set the "namespace" option.`,
  );
}

function nearestPackageName(directory: string): string | undefined {
  const file = join(directory, 'package.json');
  // `trim` also drops the byte order mark that Windows editors write.
  const manifest = existsSync(file) ? readFileSync(file, 'utf8').trim() : '{}';
  const { name } = JSON.parse(manifest) as { name?: unknown };
  if (typeof name === 'string' && name.trim() !== '') return name.trim();
  return dirname(directory) === directory ? undefined : nearestPackageName(dirname(directory));
}
