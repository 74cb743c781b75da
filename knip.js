import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { filesIn, root } from './scripts/shared/run.js';

/** A file that reads its command line is started as a process, by a name that knip cannot follow. */
const programs = ['test', 'scripts', 'bench']
  .flatMap(filesIn)
  .filter((path) => /\.[jt]s$/.test(path))
  .filter((path) => /process\.argv|parseArgs\(/.test(readFileSync(join(root, path), 'utf8')));

export default {
  entry: [
    'lib/{,*/,stores/*/}index.ts',
    'lib/cli/bin.ts',
    'lib/coordination/stall/thread-main.ts',
    'lib/dashboard/client/main.tsx',
    '{test,sample/test}/**/*.{test,long}.ts',
    'test/**/fixtures/*.{ts,js}',
    'test/faults/replica/{app,observer,recipe}.ts',
    '{bench,sample/src,test/*}/main.ts',
    'test/cli/stored-app.ts',
    'bench/{programs,scenarios}/*.ts',
    'scripts/cluster/{main,replica}.js',
    ...programs,
  ],
  project: [
    '{lib,test,bench,scripts,sample}/**/*.{ts,tsx,js}',
    // These apps are copied elsewhere and installed there, with packages of their own.
    '!test/package/apps/**',
    '!test/stall/app/**',
  ],
  paths: {
    'nestjs-scheduling': ['./lib/index.ts'],
    'nestjs-scheduling/*': ['./lib/*/index.ts', './lib/stores/*/index.ts'],
  },
  // A declaration file needs the types that an exported signature names.
  ignoreExportsUsedInFile: { interface: true, type: true },
  ignoreDependencies: [
    // The test of the tarball runs its executable.
    '@arethetypeswrong/cli',
    // A sample in the docs imports it, and the tests compile those.
    '@nestjs/config',
    // The app's own node-redis brings it.
    '@redis/client',
  ],
  // These come with the servers that scripts/shared/programs.js installs.
  ignoreBinaries: ['pg_dump', 'redis-cli'],
  nest: false,
  // Its configuration bundles every test to find out what the test needs.
  vitest: { config: [], entry: ['vitest.config.ts', 'test/support/scratch-setup.ts'] },
};
