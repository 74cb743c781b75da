import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { root, run } from './commands.js';

/** Installs packages from the registry. A conflict between peers is an error. */
export function install(cwd: string, ...args: string[]) {
  const flags = ['--strict-peer-deps', '--prefer-offline', '--no-audit', '--no-fund'];
  return run(['npm', 'install', ...flags, ...args], { cwd });
}

/** Copies one of the apps of `apps/` to `folder`, and runs `npm install` there. */
export async function createApp(name: string, folder: string, ...args: string[]) {
  for (const part of ['common', name]) {
    await cp(join(root, 'test/package/apps', part), folder, { recursive: true });
  }
  await install(folder, ...args);
}

export async function installedVersion(folder: string, name: string) {
  return JSON.parse(await readFile(join(folder, 'node_modules', name, 'package.json'))).version;
}
