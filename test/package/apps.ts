import { cp, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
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

/** Commits the work tree, less what git ignores, to a new repository, and returns its URL. */
export async function createRepository(folder: string) {
  const filter = (path) => !/^(\.git|\.tmp|node_modules)$/.test(relative(root, path));
  await cp(root, folder, { recursive: true, filter });
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  for (const args of [['init'], ['add', '.'], ['commit', '--no-gpg-sign', '-m', 'Snapshot']]) {
    await run([...git, ...args], { cwd: folder });
  }
  return `git+file://${folder}`;
}

export async function installedVersion(folder: string, name: string) {
  return JSON.parse(await readFile(join(folder, 'node_modules', name, 'package.json'))).version;
}
