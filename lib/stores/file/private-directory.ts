import { lstatSync, mkdirSync, statSync } from 'node:fs';
import { SchedulingError } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';

const ROOT_USER = 0;
const WRITABLE_BY_OTHERS = 0o022;

/** Creates `path` and its parents, for this user alone. */
export function makeDirectory(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** Creates `path` if need be, and refuses it if another user could forge or free a lock there. */
export function ensurePrivateDirectory(path: string): void {
  let problem: string | undefined;
  try {
    problem = findProblem(path);
  } catch (error) {
    problem = messageOf(error);
  }
  if (problem === undefined) return;
  throw new SchedulingError(
    'INVALID_OPTION',
    `The file store cannot use "${path}": ${problem}. ` +
      `Give it a directory that only this user owns and can write to.`,
  );
}

function findProblem(path: string): string | undefined {
  const user = process.geteuid!();
  let stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats === undefined) {
    makeDirectory(path);
    stats = lstatSync(path);
  }
  if (stats.isSymbolicLink()) {
    if (stats.uid !== user && stats.uid !== ROOT_USER) return 'it is a link that another user made';
    stats = statSync(path);
  }
  if (!stats.isDirectory()) return 'it is not a directory';
  if (stats.uid !== user) return 'another user owns it';
  if (stats.mode & WRITABLE_BY_OTHERS) return 'other users can write to it (chmod 700 stops that)';
  return undefined;
}
