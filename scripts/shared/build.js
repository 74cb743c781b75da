import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { bundleLibrary } from './bundle.js';
import { installPackages } from './packages.js';
import { root, run } from './run.js';
import { unlessUpToDate } from './stamp.js';

const CONFIG = 'tsconfig.build.json';
const INPUTS = ['lib', 'scripts/shared', 'package-lock.json', 'tsconfig.json', CONFIG];

/** What a test can ask to have built. */
export const BUILDS = { library: buildLibrary, sample: buildSample };

/** Compiles lib/ to dist/esm and dist/cjs, unless nothing has changed since the last time. */
export async function buildLibrary() {
  await installPackages();
  await run('node', ['scripts/dashboard-assets.js']);
  await compile('the library', 'dist', INPUTS, CONFIG, bundleLibrary);
}

/** Compiles sample/src to sample/dist, against the built library. */
export async function buildSample() {
  await buildLibrary();
  const config = 'sample/tsconfig.json';
  await compile('the sample', 'sample/dist', ['sample/src', config, 'dist/.stamp'], config);
}

function compile(what, folder, inputs, config, finish) {
  return unlessUpToDate(`${folder}/.stamp`, inputs, async () => {
    // On stderr, because `npm pack --json` shares its stdout with this script.
    console.error(`Building ${what}.`);
    rmSync(join(root, folder), { recursive: true, force: true });
    await run('tsc', ['-p', config]);
    await finish?.();
  });
}
