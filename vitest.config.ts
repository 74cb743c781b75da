import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { needsOf } from './scripts/shared/needs.js';
import { root } from './scripts/shared/run.js';

const cores = availableParallelism();

/** The groups run one after the other, each with this many files at a time. */
const WORKERS = {
  // Needs no server and no build.
  quick: cores,
  // Runs servers, a browser or replicas on the real clock, which need a core to keep time.
  processes: Math.max(1, cores - 1),
  // Builds, packs and installs the library.
  package: cores,
};

const paths = ['test', 'sample/test'].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.test.ts'))
    .map((name) => join(folder, name)),
);
const files = await Promise.all(paths.map(async (path) => ({ path, ...(await needsOf(path)) })));

export default defineConfig({
  test: {
    globalSetup: ['scripts/dashboard-assets.js'],
    projects: Object.entries(WORKERS).map(([name, maxWorkers], groupOrder) => ({
      test: {
        name,
        include: files.filter(({ group }) => group === name).map(({ path }) => path),
        maxWorkers,
        sequence: { groupOrder },
        setupFiles: ['reflect-metadata'],
        testTimeout: 60_000,
        hookTimeout: 120_000,
      },
    })),
  },
});
