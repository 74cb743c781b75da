import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readJson, root, run } from './run.js';

/** Installs the packages of package-lock.json, unless they are all there. */
export async function installPackages() {
  const locked = Object.entries(readJson('package-lock.json').packages);
  if (locked.every(([path, entry]) => path === '' || entry.optional || isInstalled(path, entry))) {
    return;
  }
  console.error('Installing the npm packages.');
  // NODE_ENV=production would leave out the tools, and `npm pack --dry-run` everything.
  const overrides = ['--include=dev', '--no-dry-run', '--no-global'];
  // No dependency needs its install script, and our own `prepare` would lead back here.
  const args = [
    'install',
    '--ignore-scripts',
    '--no-save',
    '--no-audit',
    '--no-fund',
    '--loglevel=error',
  ];
  await run('npm', [...args, ...overrides], { stdio: ['ignore', process.stderr, 'inherit'] });
}

function isInstalled(path, { version }) {
  const manifest = join(root, path, 'package.json');
  return existsSync(manifest) && readJson(manifest).version === version;
}
