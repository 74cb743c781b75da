import { existsSync } from 'node:fs';
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { createApp, createRepository, install, installedVersion } from './apps.js';
import { manifest, pack, run, scratchFolder } from './commands.js';
import { createProgram, problemsIn } from './typescript.js';

vi.setConfig({ testTimeout: 300_000, hookTimeout: 600_000 });

const folder = await scratchFolder();
const esmApp = join(folder, 'esm');
const jestApp = join(folder, 'jest');
const optionalPeers = Object.keys(manifest.peerDependenciesMeta);
let tarball;

beforeAll(async () => {
  ({ tarball } = await pack(folder));
  await Promise.all([createApp('esm', esmApp, tarball), createApp('jest', jestApp, tarball)]);
});

function itRunsTasksInBothApps() {
  it('runs a task in an ESM Nest 12 app, and answers 404 for an unknown one', async () => {
    await run(['npx', 'tsc'], { cwd: esmApp });
    const seen = JSON.parse(await run(['node', 'dist/main.js'], { cwd: esmApp }));

    expect(await installedVersion(esmApp, '@nestjs/core')).toMatch(/^12\./);
    expect(seen).toMatchObject({
      ranOnSchedule: true,
      known: { status: 'succeeded' },
      unknown: { status: 404, body: { message: expect.stringContaining('payroll') } },
    });
  });

  it('runs a task, and the test cluster, in a CommonJS Nest 11 app under Jest', async () => {
    expect(await installedVersion(jestApp, '@nestjs/core')).toMatch(/^11\./);
    expect(await passedUnderJest('tasks.spec.ts')).toBe(2);
  });
}

async function passedUnderJest(file: string, env = {}) {
  const report = await run(['npx', 'jest', '--json', file], { cwd: jestApp, env });
  return JSON.parse(report).numPassedTests;
}

describe('installed from npm pack', () => {
  itRunsTasksInBothApps();

  it('applies the job decorators on BullMQ 5 under Jest', async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());

    expect(await passedUnderJest('jobs.spec.ts', { REDIS_URL: redis.url })).toBe(1);
  });

  it("closes a guarded app on Redis under Jest's fake timers", async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());

    expect(await passedUnderJest('redis.spec.ts', { REDIS_URL: redis.url })).toBe(2);
  });

  it('boots a Nest 11 microservice that calls init()', async () => {
    expect(await passedUnderJest('microservice.spec.ts')).toBe(1);
  });

  it('guards and silences the @Cron methods of @nestjs/schedule 6 under Jest', async () => {
    expect(await passedUnderJest('cron.spec.ts')).toBe(3);
  });

  it.each([
    { name: 'ESM Nest 12', cwd: esmApp },
    { name: 'CommonJS Nest 11', cwd: jestApp },
  ])('lists and runs the tasks of the $name app with the executable', async ({ cwd }) => {
    const executable = join(cwd, 'node_modules/.bin/nestjs-scheduling');
    await run(['npx', 'tsc'], { cwd });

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

describe('installed from a git URL', () => {
  beforeAll(async () => {
    const [inEsmApp, inJestApp] = [esmApp, jestApp].map((app) =>
      join(app, 'node_modules/nestjs-scheduling'),
    );
    await Promise.all([inEsmApp, inJestApp].map((copy) => rm(copy, { recursive: true })));
    const url = await createRepository(join(folder, 'repository'));
    await install(esmApp, `nestjs-scheduling@${url}`);
    // npm builds a git dependency on its own, slowly and with the same result for any app.
    await cp(inEsmApp, inJestApp, { recursive: true });
  });

  itRunsTasksInBothApps();
});
