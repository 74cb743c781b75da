import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import ts from 'typescript';
import { beforeAll, expect, it } from 'vitest';
import { manifest, pack, root, run, scratchFolder } from './commands.js';
import { createProgram } from './typescript.js';

const folder = await scratchFolder();
let tarball, files;

beforeAll(async () => {
  ({ tarball, files } = await pack(folder));
});

it('holds the two builds, the manifest and three documents, and nothing else', () => {
  const others = files.filter((file) => !/^dist\/(esm|cjs)\/.*\.(js|d\.ts)$/.test(file));

  expect(others.sort()).toEqual([
    'CHANGELOG.md',
    'LICENSE',
    'README.md',
    'dist/cjs/package.json',
    'package.json',
  ]);
});

it('holds no module that neither an entry point nor the executable leads to', () => {
  const entries = Object.values(manifest.exports).flatMap((paths) => paths.import ?? []);
  const sourceOf = (file) =>
    join(root, file.replace('dist/esm', 'lib').replace(/(js|d\.ts)$/, 'ts'));
  // The program of the stall thread is an entry too, which the build embeds as text.
  const thread = 'dist/esm/coordination/stall/thread-main.js';
  const program = createProgram(
    [...entries, thread, ...Object.values(manifest.bin)].map(sourceOf),
    root,
  );

  const modules = files.filter((file) => /^dist\/esm\/.*\.d\.ts$/.test(file));
  expect(modules.filter((file) => !program.getSourceFile(sourceOf(file)))).toEqual([]);
});

/** What a file imports, and what it requires on first use. */
function modulesLoadedBy(source: string) {
  const required = [...source.matchAll(/createRequire\(import\.meta\.url\)\("([^"]+)"\)/g)];
  const imported = ts.preProcessFile(source).importedFiles;
  return [...imported.map(({ fileName }) => fileName), ...required.map(([, name]) => name)];
}

it('imports every dependency that it declares, and no package that it does not', () => {
  const imported = files
    .filter((file) => file.startsWith('dist/esm/'))
    .flatMap((file) => modulesLoadedBy(readFileSync(join(root, file), 'utf8')))
    .flatMap((module) => module.match(/^(?!\.|node:)(@[^/]+\/)?[^/]+/)?.[0] ?? []);
  const undeclared = imported.filter((name) => !(name in manifest.peerDependencies));

  expect(new Set(undeclared)).toEqual(new Set(Object.keys(manifest.dependencies)));
});

it('has an executable that can be run', () => {
  expect(statSync(join(root, manifest.bin['nestjs-scheduling'])).mode & 0o111).toBe(0o111);
});

it('passes publint', async () => {
  const pack = { tarball: new Uint8Array(readFileSync(tarball)).buffer };
  const { messages, pkg } = await publint({ pack, level: 'warning' });

  expect(messages.map((message) => formatMessage(message, pkg))).toEqual([]);
});

it('passes arethetypeswrong', async () => {
  expect(await run(['npx', 'attw', '--no-definitely-typed', tarball])).toContain(
    'No problems found',
  );
});
