import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { readJson, root } from '../../scripts/shared/run.js';
import { releasedLibrary } from '../support/released.js';

let library;

beforeAll(async () => {
  [library] = await Promise.all([releasedLibrary(), releasedLibrary()]);
});

it('boots version 0.1 in a process of its own, which runs a task and closes', async () => {
  const replica = fork(new URL('./released-replica.ts', import.meta.url), [library['.']], {
    execArgv: ['--import', 'tsx'],
  });
  onTestFinished(() => void replica.kill('SIGKILL'));

  const [run] = await once(replica, 'message');
  replica.send('close');

  expect(run).toEqual({ name: 'Pulse.beat' });
  expect(await once(replica, 'exit')).toEqual([0, null]);
});

it('has every package that the entry points of version 0.1 import', () => {
  const imports = Object.values(library).map((url) => `import '${url}';`);
  const script = `${imports.join('')} console.log('loaded');`;

  const output = execFileSync(process.execPath, ['--input-type=module', '--eval', script]);

  expect(Object.keys(library)).toContain('./redis');
  expect(String(output)).toBe('loaded\n');
});

it('keeps each dependency of version 0.1 in package.json, if only for development', () => {
  const released = readJson(fileURLToPath(new URL('../../package.json', library['.'])));
  const { dependencies, devDependencies } = readJson('package.json');
  const kept = { ...dependencies, ...devDependencies };

  expect(Object.keys(released.dependencies).filter((name) => !(name in kept))).toEqual([]);
});

it('builds it only once', async () => {
  const builtAt = (urls) => statSync(new URL(urls['.'])).mtimeMs;
  const first = builtAt(library);

  expect(builtAt(await releasedLibrary())).toBe(first);
});

it('says what to do in a shallow clone', async () => {
  const clone = mkdtempSync(join(tmpdir(), 'scheduling-shallow-'));
  onTestFinished(() => rmSync(clone, { recursive: true }));
  execFileSync('git', ['clone', '--quiet', '--depth=1', '--no-checkout', `file://${root}`, clone]);

  await expect(releasedLibrary(clone)).rejects.toThrow(/0\.1 from commit.*git fetch --unshallow/);
});
