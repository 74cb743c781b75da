import { chmodSync, cpSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { readJson, root } from './run.js';
import { bundleStallThread } from './stall-thread.js';

const COMPILED = join(root, 'dist/compiled');

/**
 * Each file costs Node most of a millisecond, and Rolldown would make one for every set of entry
 * points that share some code. The executable needs only the first of these to parse its command.
 */
const SHARED_CHUNKS = [
  { name: 'support', test: /compiled[\\/](support[\\/]|nest[\\/]tokens)/ },
  { name: 'core', test: /compiled[\\/]index\.js$/ },
];

/** What Rolldown makes of `await import('a-package')` in CommonJS. */
const DEFERRED_REQUIRE =
  /await Promise\.resolve\(\)\.then\(\(\) => ([^\n]*?require\("[^."][^"]*"\), 1\))\)(?!\.)/g;

/** webpack lets a missing optional peer pass only if no function lies between `try` and `require`. */
const requireInPlace = {
  name: 'require-in-place',
  renderChunk: (code) => code.replace(DEFERRED_REQUIRE, '$1'),
};

/**
 * Turns the compiler's output into dist/esm and dist/cjs, with a few files for each entry point.
 * Node loads those in a fifth of the time, which a crontab command pays every minute.
 */
export async function bundleLibrary() {
  const { exports, bin } = readJson('package.json');
  const entries = Object.values(exports).flatMap((files) => files.import ?? []);
  const executables = Object.values(bin);
  embedStallThread();
  await bundle('esm', [...entries, ...executables]);
  await bundle('cjs', entries);
  writeFileSync(join(root, 'dist/cjs/package.json'), '{ "type": "commonjs" }\n');
  for (const file of executables) chmodSync(join(root, file), 0o755);
  rmSync(COMPILED, { recursive: true });
}

function embedStallThread() {
  const source = `export const threadProgram = ${JSON.stringify(bundleStallThread())};\n`;
  writeFileSync(join(COMPILED, 'coordination/stall/thread-program.js'), source);
}

async function bundle(format, files) {
  // Imported late, because a fresh clone has yet to install it.
  const { build } = await import('rolldown');
  const dir = join(root, 'dist', format);
  const names = files.map((file) => relative('dist/esm', file).replace(/\.js$/, ''));
  await build({
    cwd: COMPILED,
    input: Object.fromEntries(names.map((name) => [name, `./${name}.js`])),
    external: (id) => !id.startsWith('.') && !isAbsolute(id),
    platform: 'node',
    plugins: format === 'cjs' ? [requireInPlace] : [],
    // Jest cannot run import() in a CommonJS module.
    output: {
      dir,
      format,
      chunkFileNames: 'chunks/[name].js',
      dynamicImportInCjs: false,
      comments: false,
      codeSplitting: { groups: SHARED_CHUNKS },
    },
  });
  cpSync(COMPILED, dir, { recursive: true, filter: (file) => !file.endsWith('.js') });
}
