// Compiles lib/ to dist/esm and dist/cjs, unless nothing has changed since the last build.
import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './shared/run.js';
import { unlessUpToDate } from './shared/stamp.js';

const configs = ['tsconfig.esm.json', 'tsconfig.cjs.json'];
const inputs = ['lib', 'scripts/build.js', 'package-lock.json', 'tsconfig.json', ...configs];

if (existsSync(join(root, 'scripts/dashboard-assets.js'))) await import('./dashboard-assets.js');

await unlessUpToDate('dist/.stamp', inputs, async () => {
  // On stderr, because `npm pack --json` shares its stdout with this script.
  console.error('Building the library.');
  rmSync(join(root, 'dist'), { recursive: true, force: true });
  await Promise.all(configs.map((config) => run('tsc', ['-p', config])));
  writeFileSync(join(root, 'dist/cjs/package.json'), '{ "type": "commonjs" }\n');

  const { bin } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const executables = Object.values(bin).map((file) => join(root, file));
  for (const file of executables.filter(existsSync)) chmodSync(file, 0o755);
});
