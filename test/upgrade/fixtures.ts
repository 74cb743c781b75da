import { readFileSync } from 'node:fs';
import type { Release } from './tasks-app.js';

export const RELEASES: Release[] = ['0.1', '0.2'];

/** A file that `write-fixtures.ts` had that release write. */
export function fixture(release: Release, name: string): string {
  return readFileSync(new URL(`fixtures/${release}/${name}`, import.meta.url), 'utf8');
}
