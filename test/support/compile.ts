import { mkdtemp } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { inject } from 'vitest';
import { root } from '../../scripts/shared/run.js';
import { bundleStallThread } from '../../scripts/shared/stall-thread.js';

/** As in the library's own build, the stall thread's code is finished before any process starts. */
const embedStallThread: Plugin = {
  name: 'embed-stall-thread',
  setup: ({ onLoad }) =>
    onLoad({ filter: /thread-program\.ts$/ }, () => ({
      contents: `export const threadProgram = ${JSON.stringify(bundleStallThread())};`,
    })),
};

/**
 * Compiles programs that a test starts as processes, and resolves to their paths. They share one
 * copy of the library, and start in a third of the time that they take under tsx.
 */
export async function compile(...programs: URL[]) {
  const entryPoints = programs.map((url) => fileURLToPath(url));
  const outdir = await mkdtemp(join(inject('scratch'), 'programs-'));
  await build({
    entryPoints,
    outdir,
    outbase: root,
    plugins: [embedStallThread],
    bundle: true,
    splitting: true,
    keepNames: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: 'node20',
  });
  return entryPoints.map((path) => join(outdir, relative(root, path)).replace(/\.ts$/, '.js'));
}
