import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { Recipe } from '../../stores/recipe.js';

/** The files of the packages that the stall thread requires, by name. Throws if one is missing. */
export function locatePackages({ driver }: Recipe): Record<string, string> {
  // The thread always loads the store for Redis, which is small, and only the driver on demand.
  const names = [driver, 'ms', 'cluster-key-slot', 'fastest-levenshtein'];
  return Object.fromEntries(names.map((name) => [name, locate(name)]));
}

function locate(name: string): string {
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
  throw new Error(`another thread cannot load "${name}", which is not in node_modules`);
}
