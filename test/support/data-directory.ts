import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { pathOfProgram } from '../../scripts/shared/programs.js';
import { root } from '../../scripts/shared/run.js';
import { unprivilegedDirectory } from './unprivileged.js';

const TEMPLATES = join(root, '.tmp/databases');

const run = promisify(execFile);
const copy = (from: string, to: string) => run('cp', ['-R', `${from}/.`, to]);

/**
 * A new data directory for the server `program`. Filling one takes seconds, so `fill` runs once for
 * each build of the program, and later directories are copies.
 */
export async function dataDirectory(program: string, fill) {
  const place = await unprivilegedDirectory(program);
  const { directory, spawnOptions } = place;
  const { mtimeMs } = await stat(pathOfProgram(program));
  const template = join(TEMPLATES, `${program}-${mtimeMs}`);
  if (existsSync(template)) {
    await copy(template, directory);
    const { uid, gid } = spawnOptions;
    if (uid !== undefined) await run('chown', ['-R', `${uid}:${gid}`, directory]);
  } else {
    await fill(place);
    await saveAs(template, directory);
  }
  return place;
}

/** Other test files may be saving the same template. The first to finish wins. */
async function saveAs(template: string, directory: string) {
  await mkdir(TEMPLATES, { recursive: true });
  const draft = await mkdtemp(`${template}-`);
  await copy(directory, draft);
  await rename(draft, template).catch(() => rm(draft, { recursive: true }));
}
