// Works out what a test file needs from the code that it uses, so that no test has to say.
import { join } from 'node:path';
import { build } from 'esbuild';
import { root } from './run.js';

/**
 * What a test needs once it uses a package, a file, or any file of a folder. `programs` are those of
 * programs.js, and `builds` those of build.js. Of the `group`s that apply, the last one counts, and
 * with none the test is quick. vitest.config.ts says how each group runs.
 */
const NEEDS = {
  'node:child_process': { group: 'processes' },
  // A compiler takes many seconds, and an SDK would stay registered for the next quick file.
  esbuild: { group: 'processes' },
  typescript: { group: 'processes' },
  '@opentelemetry/sdk-': { group: 'processes' },
  'test/support/redis-server.ts': { programs: ['redis-server'] },
  'test/support/postgres-server.ts': { programs: ['initdb'] },
  'test/support/pgbouncer-server.ts': { programs: ['pgbouncer'] },
  'test/support/mysql-server.ts': { programs: ['mariadbd'] },
  'test/support/memcached-server.ts': { programs: ['memcached'] },
  'test/support/dynamodb-server.ts': { group: 'processes' },
  'test/dashboard/browser.ts': { group: 'processes', programs: ['chromium'] },
  'test/dashboard/firefox.ts': { group: 'processes', programs: ['firefox-esr'] },
  'test/tasks/helpers.ts': { programs: ['ps'] },
  'nestjs-scheduling': { group: 'package', builds: ['library'] },
  'test/package/commands.ts': { group: 'package', builds: ['library'] },
  'test/package/git-url.long.ts': { programs: ['git'] },
  'test/package/terminal.ts': { programs: ['script'] },
  'test/sample/': { group: 'processes', programs: ['redis-server'], builds: ['sample'] },
};

/** Otherwise the bundler keeps every import of a package, and with it the file that has it. */
const unusedPackagesAreDropped = {
  name: 'unused-packages-are-dropped',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^[^./]/ }, ({ kind }) =>
      kind === 'entry-point' ? undefined : { external: true, sideEffects: false },
    ),
};

/** The group of a test file, and the programs and builds that must be there before it runs. */
export async function needsOf(file) {
  const used = await modulesUsedBy(file);
  const needs = Object.entries(NEEDS)
    .filter(([prefix]) => used.some((module) => module.startsWith(prefix)))
    .map(([, need]) => need);
  const all = (kind) => needs.flatMap((need) => need[kind] ?? []);
  return {
    group: all('group').at(-1) ?? 'quick',
    programs: all('programs'),
    builds: all('builds'),
  };
}

/**
 * Asks a bundler, which drops the code that nothing refers to. A test that takes Redis from a
 * helper that also offers Postgres thus needs only Redis.
 */
async function modulesUsedBy(file) {
  const bundle = await build({
    entryPoints: [file],
    absWorkingDir: root,
    bundle: true,
    format: 'esm',
    platform: 'node',
    plugins: [unusedPackagesAreDropped],
    external: [join(root, 'lib/*')],
    write: false,
    metafile: true,
    logLevel: 'silent',
  }).catch(() => undefined);
  // A file that does not compile must not stop the others. It fails when it runs, with the reason.
  if (!bundle) return [];

  const [{ inputs, imports }] = Object.values(bundle.metafile.outputs);
  const files = Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0);
  return [...files, ...imports.map(({ path }) => path)];
}
