import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export function findProgram(name) {
  const candidates = (process.env.PATH ?? '').split(delimiter).map((dir) => join(dir, name));
  const found = candidates.find((path) => existsSync(path));
  if (!found) throw new Error(`The dashboard tests need "${name}" on PATH.`);
  return found;
}
