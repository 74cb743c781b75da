import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { Recipe } from '../../stores/recipe.js';
import { show } from '../../support/text.js';

/** The files of the packages that the stall thread requires, by name. Throws if one is missing. */
export function locatePackages({ driver }: Recipe): Record<string, string> {
  // The thread always loads the store for Redis, which is small, and only the driver on demand.
  const names = [driver, 'ms', 'cluster-key-slot', 'fastest-levenshtein'];
  const files = names.map(locate);
  const missing = names.filter((_name, index) => files[index] === undefined);
  if (missing.length > 0) {
    throw new Error(
      `another thread needs ${missing.map((name) => show(name)).join(', ')} in node_modules`,
    );
  }
  return Object.fromEntries(names.map((name, index) => [name, files[index]!]));
}

function locate(name: string): string | undefined {
  // A bundler would rewrite an imported `createRequire`.
  const { createRequire } = process.getBuiltinModule('node:module');
  // In a bundle, this file's own place can be one on the machine that built it.
  const places = [
    () => import.meta.url,
    () => realpathSync(process.argv[1]!),
    () => join(process.cwd(), 'package.json'),
  ];
  for (const place of places) {
    try {
      return createRequire(place()).resolve(name);
    } catch {
      // The next place may have it.
    }
  }
  return undefined;
}
