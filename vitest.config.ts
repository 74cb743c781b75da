import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { needsOf } from './scripts/shared/needs.js';
import { root } from './scripts/shared/run.js';

const cores = availableParallelism();

/** The groups run one after the other, each with `maxWorkers` files at a time. */
const GROUPS = {
  // Needs no server and no build. Its files take turns in a few processes, since loading Nest and
  // the library anew would cost more than most of them do. So each must undo what it changes there.
  // A larger young heap spares a fast-forwarded clock most of its garbage collection.
  quick: { maxWorkers: cores, isolate: false, execArgv: ['--max-semi-space-size=64'] },
  // Runs servers, a browser or replicas on the real clock, which need a core to keep time.
  processes: { maxWorkers: Math.max(1, cores - 1) },
  // Builds, packs and installs the library.
  package: { maxWorkers: cores },
};

/** `--mode=long` runs the searches that take too long for every change, in place of the tests. */
const MODES = {
  test: { suffix: '.test.ts', testTimeout: 120_000 },
  long: { suffix: '.long.ts', testTimeout: 3_600_000 },
};

function filesEndingIn(suffix) {
  const paths = ['test', 'sample/test'].flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith(suffix))
      .map((name) => join(folder, name)),
  );
  return Promise.all(paths.map(async (path) => ({ path, ...(await needsOf(path)) })));
}

export default defineConfig(async ({ mode }) => {
  const { suffix, testTimeout } = MODES[mode];
  const files = await filesEndingIn(suffix);
  const projects = Object.entries(GROUPS).map(([name, settings], groupOrder) => ({
    test: {
      name,
      include: files.filter(({ group }) => group === name).map(({ path }) => path),
      ...settings,
      sequence: { groupOrder },
      setupFiles: ['reflect-metadata'],
      testTimeout,
      hookTimeout: 180_000,
    },
  }));
  return { test: { globalSetup: ['scripts/dashboard-assets.js'], projects } };
});
