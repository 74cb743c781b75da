import { chmodSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installPackages } from './packages.js';
import { readJson, root, run } from './run.js';
import { unlessUpToDate } from './stamp.js';

const CONFIGS = ['tsconfig.esm.json', 'tsconfig.cjs.json'];
const INPUTS = ['lib', 'scripts/shared/build.js', 'package-lock.json', 'tsconfig.json', ...CONFIGS];

/** Compiles lib/ to dist/esm and dist/cjs, unless nothing has changed since the last time. */
export async function buildLibrary() {
  await installPackages();
  await run('node', ['scripts/dashboard-assets.js']);
  await compile('the library', 'dist', INPUTS, CONFIGS, () => {
    writeFileSync(join(root, 'dist/cjs/package.json'), '{ "type": "commonjs" }\n');
    const executables = Object.values(readJson('package.json').bin).map((file) => join(root, file));
    for (const file of executables.filter(existsSync)) chmodSync(file, 0o755);
  });
}

/** Compiles sample/src to sample/dist, against the built library. */
export async function buildSample() {
  await buildLibrary();
  const config = 'sample/tsconfig.json';
  await compile('the sample', 'sample/dist', ['sample/src', config, 'dist/.stamp'], [config]);
}

function compile(what, folder, inputs, configs, finish) {
  return unlessUpToDate(`${folder}/.stamp`, inputs, async () => {
    // On stderr, because `npm pack --json` shares its stdout with this script.
    console.error(`Building ${what}.`);
    rmSync(join(root, folder), { recursive: true, force: true });
    await Promise.all(configs.map((config) => run('tsc', ['-p', config])));
    finish?.();
  });
}
