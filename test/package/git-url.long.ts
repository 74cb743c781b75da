import { cp } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { createApp } from './apps.js';
import { root, run, scratchFolder } from './commands.js';

const folder = await scratchFolder();

/** Commits the work tree, less what git ignores, to a new repository, and returns its URL. */
async function createRepository(folder: string) {
  const filter = (path) => !/^(\.git|\.tmp|node_modules)$/.test(relative(root, path));
  await cp(root, folder, { recursive: true, filter });
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  for (const args of [['init'], ['add', '.'], ['commit', '--no-gpg-sign', '-m', 'Snapshot']]) {
    await run([...git, ...args], { cwd: folder });
  }
  return `git+file://${folder}`;
}

// npm installs every development dependency to build it, which takes minutes.
it('builds itself when it is installed from a git URL, and runs a task', async () => {
  const cwd = join(folder, 'app');
  const url = await createRepository(join(folder, 'repository'));
  await createApp('esm', cwd, `nestjs-scheduling@${url}`);
  await run(['npx', 'tsc'], { cwd });

  const seen = JSON.parse(await run(['node', 'dist/main.js'], { cwd }));

  expect(seen).toMatchObject({ ranOnSchedule: true, known: { status: 'succeeded' } });
});
