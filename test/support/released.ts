import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { readJson, root } from '../../scripts/shared/run.js';

/** The commit that was released as 0.1. */
const COMMIT = '468ed0abd1c26739dff8db83efda0c60072b6d7d';

const run = (cwd: string, file: string, ...args: string[]) =>
  promisify(execFile)(file, args, { cwd });

/**
 * The built 0.1 library, as the URL of each entry point under its name in `exports`, such as `.` and
 * `./redis`. A replica process is given these and imports them. They load this checkout's Nest and
 * drivers. The first call builds them into .tmp/, and later ones find them there.
 */
export async function releasedLibrary(checkout = root): Promise<Record<string, string>> {
  const folder = join(checkout, '.tmp', `released-${COMMIT.slice(0, 7)}`);
  if (!existsSync(folder)) await buildInto(folder, checkout);

  const { exports } = readJson(join(folder, 'package.json'));
  return Object.fromEntries(
    Object.keys(exports)
      .filter((name) => exports[name].import)
      .map((name) => [name, pathToFileURL(join(folder, exports[name].import)).href]),
  );
}

/** Builds in a draft and renames it, so that tests that ask at once never see half a build. */
async function buildInto(folder: string, checkout: string) {
  await requireCommit(checkout);
  await mkdir(join(checkout, '.tmp'), { recursive: true });
  const draft = await mkdtemp(`${folder}-draft-`);
  try {
    await extractInto(draft, checkout);
    await compile(draft);
    await rename(draft, folder).catch((error) => {
      const wasBuiltMeanwhile = existsSync(folder);
      if (!wasBuiltMeanwhile) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function requireCommit(checkout: string) {
  await run(checkout, 'git', 'cat-file', '-e', COMMIT).catch((cause) => {
    throw new Error(
      `This test builds version 0.1 from commit ${COMMIT}, which git cannot find here. ` +
        'In a shallow clone, run `git fetch --unshallow`.',
      { cause },
    );
  });
}

async function extractInto(draft: string, checkout: string) {
  const archive = join(draft, 'source.tar');
  const paths = ['lib', 'scripts', 'package.json', 'tsconfig.json', 'tsconfig.build.json'];
  await run(checkout, 'git', 'archive', `--output=${archive}`, COMMIT, ...paths);
  await run(draft, 'tar', '-xf', archive);
  await rm(archive);
  await symlink('../../node_modules', join(draft, 'node_modules'));
}

/** The steps of 0.1's own build, less the one that would install its packages over ours. */
async function compile(draft: string) {
  const node = (...args: string[]) => run(draft, process.execPath, ...args);
  const bundle = "await (await import('./scripts/shared/bundle.js')).bundleLibrary()";
  await node('scripts/dashboard-assets.js');
  // Unchecked, because the types of our packages may have moved on since.
  await node('node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json', '--noCheck');
  await node('--input-type=module', '--eval', bundle);
}
