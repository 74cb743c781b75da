import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { createApp, install, installedVersion } from './apps.js';
import { manifest, pack, run, scratchFolder, start } from './commands.js';
import { createProgram, problemsIn } from './typescript.js';

vi.setConfig({ testTimeout: 300_000, hookTimeout: 600_000 });

const folder = await scratchFolder();
const esmApp = join(folder, 'esm');
const jestApp = join(folder, 'jest');
const optionalPeers = Object.keys(manifest.peerDependenciesMeta);
let tarball;

beforeAll(async () => {
  ({ tarball } = await pack(folder));
  for (const cwd of [esmApp, jestApp]) {
    await createApp(basename(cwd), cwd, tarball);
    await run(['npx', 'tsc'], { cwd });
  }
});

describe('installed from npm pack, in a CommonJS Nest 11 app under Jest', () => {
  let report;

  // One run for all, since starting the compiler takes Jest longer than any of its tests.
  beforeAll(async () => {
    const redis = await startRedis();
    const options = { cwd: jestApp, env: { REDIS_URL: redis.url } };
    const { stdout } = await start(['npx', 'jest', '--runInBand', '--json'], options).ended;
    await redis.stop();
    report = JSON.parse(stdout);
  });

  it('has Nest 11', async () => {
    expect(await installedVersion(jestApp, '@nestjs/core')).toMatch(/^11\./);
  });

  it.each([
    ['runs a task, and the test cluster', 'tasks', 2],
    ['applies the job decorators on BullMQ 5', 'jobs', 1],
    ["closes a guarded app on Redis under Jest's fake timers", 'redis', 2],
    ['boots a microservice that calls init()', 'microservice', 1],
    ['guards and silences the @Cron methods of @nestjs/schedule 6', 'cron', 3],
  ])('%s', (_, spec, count) => {
    const file = report.testResults.find(({ name }) => basename(name) === `${spec}.spec.ts`);
    const statuses = file.assertionResults.map(({ status }) => status);

    expect([file.status, ...statuses], file.message).toEqual(Array(count + 1).fill('passed'));
  });
});

describe('installed from npm pack', () => {
  it('runs a task in an ESM Nest 12 app, and answers 404 for an unknown one', async () => {
    const seen = JSON.parse(await run(['node', 'dist/main.js'], { cwd: esmApp }));

    expect(await installedVersion(esmApp, '@nestjs/core')).toMatch(/^12\./);
    expect(seen).toMatchObject({
      ranOnSchedule: true,
      known: { status: 'succeeded' },
      unknown: { status: 404, body: { message: expect.stringContaining('payroll') } },
    });
  });

  it.each([
    { name: 'ESM Nest 12', cwd: esmApp },
    { name: 'CommonJS Nest 11', cwd: jestApp },
  ])('lists and runs the tasks of the $name app with the executable', async ({ cwd }) => {
    const executable = join(cwd, 'node_modules/.bin/nestjs-scheduling');

    const rows = JSON.parse(await run([executable, 'list', '--json'], { cwd }));

    expect(rows.map(({ name }) => name)).toEqual(['invoices', 'Pulse.beat']);
    expect(await run([executable, 'test', 'invoices'], { cwd })).toContain('invoices');
  });

  it('brings no optional peer into the ESM app, which does without', () => {
    const isInstalled = (name) => existsSync(join(esmApp, 'node_modules', name));

    expect(optionalPeers.filter(isInstalled)).toEqual([]);
  });

  it.each([
    ['entry.mjs', `import * as library from 'nestjs-scheduling';`],
    ['entry.cjs', `const library = require('nestjs-scheduling');`],
  ])('is bundled by webpack from %s, with no optional peer', async (entry, load) => {
    await writeFile(join(esmApp, entry), `${load} console.log(typeof library.Scheduled);`);
    await run(['npx', 'webpack', `./${entry}`], { cwd: esmApp });

    expect(await run(['node', 'dist/bundle.cjs'], { cwd: esmApp })).toContain('function');
  });

  it.each([
    { moduleResolution: 'node10', module: 'commonjs', app: esmApp, build: 'cjs' },
    { moduleResolution: 'node16', module: 'node16', app: esmApp, build: 'esm' },
    { moduleResolution: 'node16', module: 'node16', app: jestApp, build: 'cjs' },
    { moduleResolution: 'bundler', module: 'esnext', app: esmApp, build: 'esm' },
  ])(
    'has $build types that compile under $moduleResolution',
    async ({ app, build, ...options }) => {
      const path = join(app, 'types.ts');
      const entries = ['', '/testing', '/dashboard', '/cli'];
      await writeFile(
        path,
        entries.map((entry) => `import 'nestjs-scheduling${entry}';`).join('\n'),
      );
      onTestFinished(() => rm(path));

      const program = createProgram([path], app, { ...options, ignoreDeprecations: '6.0' });

      const ours = join(app, 'node_modules/nestjs-scheduling');
      expect(program.getSourceFile(join(ours, 'dist', build, 'index.d.ts'))).toBeDefined();
      expect(problemsIn(program, (name) => name === path || name.startsWith(ours))).toEqual([]);
    },
  );

  it.each([
    { nest: 11, companions: ['@nestjs/schedule@6', 'bullmq@5', 'ioredis@5'] },
    { nest: 12, companions: ['@nestjs/schedule@12', 'bullmq@6', 'ioredis@6'] },
  ])('has no conflict with Nest $nest and every optional peer', async ({ nest, companions }) => {
    const app = join(folder, `peers-${nest}`);
    await mkdir(app);
    await writeFile(join(app, 'package.json'), '{}');
    const peers = Object.keys(manifest.peerDependencies).map(
      (name) =>
        companions.find((spec) => spec.startsWith(`${name}@`)) ??
        (name.startsWith('@nestjs/') ? `${name}@${nest}` : name),
    );

    // Installed first, as in a real app, so that npm cannot pick other versions to suit the library.
    await install(app, '--package-lock-only', ...peers);
    await expect(install(app, '--package-lock-only', tarball)).resolves.toMatch(/up to date/);
  });
});
