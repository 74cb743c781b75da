import { availableParallelism } from 'node:os';
import { relative } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { needsOf } from './scripts/shared/needs.js';
import { filesIn, root } from './scripts/shared/run.js';

/** Most files wait for servers and the real clock for longer than they compute. */
const FILES_AT_ONCE = availableParallelism() + 3;

/** The groups, in the order in which their files start. */
const GROUPS = {
  // Builds, packs and installs the library.
  package: {},
  // Runs servers, a browser or replicas on the real clock.
  processes: {},
  // Needs no server and no build. Its files take turns in a few processes, since loading Nest and
  // the library anew would cost more than most of them do. So each must undo what it changes there.
  // A larger young heap spares a fast-forwarded clock most of its garbage collection.
  quick: { isolate: false, execArgv: ['--max-semi-space-size=64'] },
};

/** These take a minute or more. They start first, so that the run does not end waiting for one. */
const LONGEST = [
  'test/stall/installed.',
  'test/stall/blocked-loop.',
  'test/jobs/bullmq',
  'test/sample/cluster.',
  'test/package/installed.',
  'test/package/floors.',
  'test/faults/faults.',
  'test/jobs/crashes-',
  'test/outbox/databases.',
  'test/stored/real-stores.',
];

/** `--mode=long` runs the searches that take too long for every change, in place of the tests. */
const TESTS = { suffix: '.test.ts', testTimeout: 180_000 };
const LONG_SEARCHES = { suffix: '.long.ts', testTimeout: 3_600_000 };

class LongestFirst extends BaseSequencer {
  override async sort(files) {
    return (await super.sort(files)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}

function rankOf({ moduleId, project }) {
  const rank = LONGEST.findIndex((prefix) => relative(root, moduleId).startsWith(prefix));
  return rank >= 0 ? rank : LONGEST.length + Object.keys(GROUPS).indexOf(project.name);
}

export default defineConfig(async ({ mode }) => {
  const { suffix, testTimeout } = mode === 'long' ? LONG_SEARCHES : TESTS;
  const paths = ['test', 'sample/test'].flatMap(filesIn).filter((path) => path.endsWith(suffix));
  const files = await Promise.all(paths.map(async (path) => ({ path, ...(await needsOf(path)) })));
  const projects = Object.entries(GROUPS).map(([name, settings]) => ({
    test: {
      name,
      include: files.filter(({ group }) => group === name).map(({ path }) => path),
      ...settings,
      maxWorkers: FILES_AT_ONCE,
      setupFiles: ['reflect-metadata'],
      // Limits of time are there to end a test that hangs. A busy machine must not reach them.
      testTimeout,
      hookTimeout: 180_000,
      expect: { poll: { timeout: 90_000 } },
    },
  }));
  const globalSetup = ['scripts/dashboard-assets.js', 'test/support/scratch-setup.ts'];
  return { test: { globalSetup, sequence: { sequencer: LongestFirst }, projects } };
});
