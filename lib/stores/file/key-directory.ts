// Compare-and-swap on files, with no lock for a dead or stopped process to hold.
//
// A key's directory has one entry: a directory named after the current version, which holds the
// value in a file of that same name. A writer puts its file beside the old one, then renames the
// version directory. Names are never reused, so only one rename from a given version can succeed,
// however late it comes, and until then nothing has changed for readers.

import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { makeDirectory } from './private-directory.js';

export interface Version {
  readonly name: string;
  readonly sequence: number;
  readonly expiresAt: number;
  readonly bytes: number;
}

/** How a step fails when another process got there first. */
const RACE_CODES = ['ENOENT', 'ENOTEMPTY', 'EEXIST'];

/** What `step` returns, or undefined if it lost a race. */
export function unlessRaced<Result>(step: () => Result): Result | undefined {
  try {
    return step();
  } catch (error) {
    if (RACE_CODES.includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

export function listDirectory(path: string): string[] {
  // Asking first is several times cheaper than the exception.
  if (fs.statSync(path, { throwIfNoEntry: false }) === undefined) return [];
  return unlessRaced(() => fs.readdirSync(path)) ?? [];
}

/** Takes `path` away in one step, so that nobody finds it half deleted. */
export function discard(path: string, scratch: string): void {
  const bin = `${scratch}/${randomUUID()}`;
  makeDirectory(scratch);
  unlessRaced(() => {
    fs.renameSync(path, bin);
    fs.rmSync(bin, { recursive: true, force: true });
  });
}

function parseVersion(name: string): Version | undefined {
  const parts = /^(\d+)_(\d+)_(\d+)_/.exec(name);
  if (parts === null) return undefined;
  return { name, sequence: Number(parts[1]), expiresAt: Number(parts[2]), bytes: Number(parts[3]) };
}

export class KeyDirectory {
  constructor(
    private readonly path: string,
    private readonly scratch: string,
  ) {}

  current(): Version | undefined {
    return listDirectory(this.path).map(parseVersion).find(Boolean);
  }

  /** The value of `version`, unless it has been replaced, or cut short by a power failure. */
  valueOf({ name, bytes }: Version): string | undefined {
    const content = unlessRaced(() => fs.readFileSync(`${this.path}/${name}/${name}`));
    return content?.length === bytes ? content.toString() : undefined;
  }

  /** Stores `value` if `previous` is still the current version, and says whether it was. */
  replace(previous: Version | undefined, value: string, expiresAt: number): boolean {
    const sequence = (previous?.sequence ?? 0) + 1;
    const name = [sequence, expiresAt, Buffer.byteLength(value), randomUUID()].join('_');
    return previous ? this.advance(previous.name, name, value) : this.create(name, value);
  }

  /** Removes the key if it has expired, and otherwise what interrupted writers left in it. */
  sweep(now: number): void {
    const version = this.current();
    if (version !== undefined && version.expiresAt > now) return this.removeLeftovers(version);
    if (version !== undefined) discard(`${this.path}/${version.name}`, this.scratch);
    unlessRaced(() => fs.rmdirSync(this.path));
  }

  private create(name: string, value: string): boolean {
    const draft = `${this.scratch}/${randomUUID()}`;
    const isCreated = succeeds(() => {
      makeDirectory(`${draft}/${name}`);
      fs.writeFileSync(`${draft}/${name}/${name}`, value, { mode: 0o600 });
      // A directory can only be renamed onto one that is missing or empty.
      fs.renameSync(draft, this.path);
    });
    if (!isCreated) discard(draft, this.scratch);
    return isCreated;
  }

  private advance(previous: string, name: string, value: string): boolean {
    const isAdvanced = succeeds(() => {
      fs.writeFileSync(`${this.path}/${previous}/${name}`, value, { mode: 0o600 });
      fs.renameSync(`${this.path}/${previous}`, `${this.path}/${name}`);
    });
    if (isAdvanced) this.removeLeftovers(parseVersion(name)!);
    return isAdvanced;
  }

  /** A file with a later sequence number belongs to a writer that may yet win. */
  private removeLeftovers({ name, sequence }: Version): void {
    for (const file of listDirectory(`${this.path}/${name}`)) {
      if (file === name || (parseVersion(file)?.sequence ?? 0) > sequence) continue;
      unlessRaced(() => fs.unlinkSync(`${this.path}/${name}/${file}`));
    }
  }
}

function succeeds(steps: () => void): boolean {
  const outcome = unlessRaced(() => {
    steps();
    return true;
  });
  return outcome ?? false;
}
