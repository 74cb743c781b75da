import { randomUUID } from 'node:crypto';
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { createApp } from '../package/apps.js';
import { pack, run, scratchFolder, start } from '../package/commands.js';
import { startMysql } from '../support/mysql-server.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';

vi.setConfig({ testTimeout: 300_000, hookTimeout: 600_000, maxConcurrency: 4 });

const LEASE_MS = 5000;
const KINDS = ['job', 'lock', 'method', 'task'];
const SHORT_LEASES = {
  options: { lease: `${LEASE_MS}ms` },
  worker: { lockDuration: LEASE_MS, stalledInterval: 500 },
};
const BUILDS = {
  CommonJS: ['node', 'cjs/main.js'],
  ESM: ['node', 'esm/main.js'],
  webpack: ['node', 'dist/bundle.cjs'],
  Jest: ['node', 'node_modules/jest/bin/jest.js', '--config={}', '-i', 'cjs/replica.spec.js'],
};

const folder = await scratchFolder();
const cwd = join(folder, 'app');
const [Redis, Postgres, MySQL] = await Promise.all([startRedis(), startPostgres(), startMysql()]);
const servers = { Redis, Postgres, MySQL };
const children = [];

beforeAll(async () => {
  const { tarball } = await pack(folder);
  await createApp('jest', cwd, tarball, 'ioredis@5', 'pg', 'mysql2', 'webpack', 'webpack-cli');
  await cp(new URL('app', import.meta.url), cwd, { recursive: true });
  const tsc = ['npx', 'tsc', '--noCheck', '--target', 'es2022', '--experimentalDecorators'];
  const sources = ['--emitDecoratorMetadata', 'main.ts', 'replica.ts', 'replica.spec.ts'];
  await run([...tsc, '--module', 'commonjs', '--outDir', 'cjs', ...sources], { cwd });
  await run([...tsc, '--module', 'es2022', '--outDir', 'esm', ...sources], { cwd });
  await writeFile(join(cwd, 'esm/package.json'), '{ "type": "module" }');
  await run(['npx', 'webpack'], { cwd });
});

afterAll(async () => {
  for (const child of children) child.kill('SIGKILL');
  await Promise.all(Object.values(servers).map((server) => server.stop()));
});

function startReplica(command, settings) {
  const replica = start(command, { cwd, env: { REPLICA: JSON.stringify(settings) } });
  children.push(replica.child);
  const reports = (event) =>
    (replica.output().match(/^\{"event".*\}$/gm) ?? [])
      .map((line) => JSON.parse(line))
      .filter((report) => report.event === event);
  const awaitReports = (event, count = 1) =>
    vi.waitFor(() => {
      expect(reports(event).length, `${event}: ${replica.output()}`).toBeGreaterThanOrEqual(count);
      return reports(event);
    }, 120_000);
  return { ...replica, reports, awaitReports };
}

/** A holder that is blocked under four locks, and a rival that wants each of them. */
async function contest(overrides, build = BUILDS.CommonJS) {
  const settings = { name: randomUUID(), bull: Redis.connection, ...SHORT_LEASES, ...overrides };
  const unblockFile = join(folder, settings.name);
  const holder = startReplica(build, { ...settings, unblockFile });
  await holder.awaitReports('blocked');
  const rival = startReplica(BUILDS.CommonJS, settings);
  await rival.awaitReports('ready');
  return { holder, rival, unblock: () => writeFile(unblockFile, '') };
}

async function expectLocksKept({ holder, rival, unblock }, forMs = LEASE_MS * 1.5) {
  await sleep(forMs);
  expect(rival.reports('start')).toEqual([]);

  await unblock();

  const ends = await holder.awaitReports('end', KINDS.length);
  const starts = await rival.awaitReports('start', KINDS.length);
  for (const kind of KINDS) {
    const [end, start] = [ends, starts].map((all) => all.find((report) => report.kind === kind));
    expect(end).toMatchObject({ kind, aborted: false });
    expect(start.at).toBeGreaterThanOrEqual(end.at);
  }
  expect(await holder.ended).toMatchObject({ code: 0 });
}

describe.concurrent(
  'a blocked task, job, method and LockService.run, installed from npm pack',
  () => {
    const stores = Object.keys(servers);

    it.each(stores)('keep their locks on %s under defaults, for 45 s', async (store) => {
      // Otherwise BullMQ would take up to 90 s to find a job whose lock has lapsed.
      const worker = { stalledInterval: 1000 };
      const replicas = await contest({ url: servers[store].url, options: {}, worker });
      const [{ at }] = replicas.holder.reports('blocked');

      await expectLocksKept(replicas, Math.max(at + 45_000 - Date.now(), LEASE_MS));
    });

    // A bundler treats each driver in its own way. The other builds differ only in our own code.
    it.each([
      ['Postgres', 'ESM'],
      ['Redis', 'Jest'],
      ['MySQL', 'Jest'],
      ...stores.map((store) => [store, 'webpack']),
    ])('keep their locks on %s from %s', async (store, build) => {
      await expectLocksKept(await contest({ url: servers[store].url }, BUILDS[build]));
    });

    it.each([
      ['options', Redis.connection],
      ['URL', { url: `${Redis.url}/2` }],
      ['client', { client: `${Redis.url}/3` }],
    ])("keep their locks in the default store, on BullMQ's %s", async (_name, bull) => {
      await expectLocksKept(await contest({ bull }));
    });

    it.each(['0s', '6s'])('lose them with a maxStall of %s, and are told', async (maxStall) => {
      const options = { ...SHORT_LEASES.options, maxStall };
      const { holder, rival, unblock } = await contest({ options });

      await rival.awaitReports('start', KINDS.length);
      await unblock();

      const ends = await holder.awaitReports('end', KINDS.length);
      expect(ends.filter(({ aborted }) => !aborted)).toEqual([]);
    });

    // A suspended process is the harder case, since its connections stay open.
    it.each([['Redis', 'SIGKILL'], ...stores.map((store) => [store, 'SIGSTOP'])])(
      'lose them on %s after %s, long before maxStall',
      async (store, signal) => {
        const { holder, rival } = await contest({ url: servers[store].url });
        await sleep(LEASE_MS);
        expect(rival.reports('start')).toEqual([]);

        holder.child.kill(signal);

        const starts = await rival.awaitReports('start', KINDS.length);
        expect(starts.map(({ kind }) => kind).sort()).toEqual(KINDS);
      },
    );
  },
);
