import { join } from 'node:path';
import { minVersion, satisfies } from 'semver';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { readJson } from '../../scripts/shared/run.js';
import { startDynamodb } from '../support/dynamodb-server.js';
import { startMemcached } from '../support/memcached-server.js';
import { startMysql } from '../support/mysql-server.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import { createApp, installedVersion } from './apps.js';
import { manifest, pack, root, run, scratchFolder } from './commands.js';

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

const STARTERS = {
  redis: startRedis,
  postgres: startPostgres,
  mysql: startMysql,
  memcached: startMemcached,
  dynamodb: startDynamodb,
};

/** The adapters that go with each major version of cache-manager. They are no peers of ours. */
const CACHE_ADAPTERS = {
  6: { '@keyv/redis': '4.0.0', '@keyv/valkey': '1.0.1' },
  7: { '@keyv/redis': '5.0.0', '@keyv/valkey': '1.0.7' },
};

const folder = await scratchFolder();
const servers = {};
let tarball;

beforeAll(async () => {
  ({ tarball } = await pack(folder));
  for (const [name, start] of Object.entries(STARTERS)) servers[name] = await start();
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

/** The oldest version of each alternative of a range, such as 5.2.0 and 6.0.0 for `^5.2 || ^6`. */
function floorsOf(range: string) {
  return range.split('||').map((alternative) => minVersion(alternative).version);
}

/**
 * Sets of peer versions that between them hold every floor. They are lined up from the newest,
 * because the latest majors go together.
 */
function setsOfFloors() {
  const peers = Object.entries(manifest.peerDependencies).map(([name, range]) => ({
    name,
    floors: floorsOf(range),
  }));
  const length = Math.max(...peers.map(({ floors }) => floors.length));
  return Array.from({ length }, (_, age) =>
    Object.fromEntries(peers.map(({ name, floors }) => [name, floors.at(-1 - age) ?? floors[0]])),
  );
}

function companionsOf(peers) {
  const nest = ['platform-express', 'platform-fastify', 'testing'];
  return {
    ...Object.fromEntries(nest.map((name) => [`@nestjs/${name}`, `~${peers['@nestjs/core']}`])),
    ...CACHE_ADAPTERS[parseInt(peers['cache-manager'])],
  };
}

function runSmokeTest(cwd: string) {
  const node = ['node', '--test-reporter=tap', '--test-force-exit'];
  return run([...node, 'dist/main.js', JSON.stringify(servers)], {
    cwd,
    env: { AWS_EC2_METADATA_DISABLED: 'true' },
    // Should it hang, the report so far shows where.
    timeout: 180_000,
    killSignal: 'SIGKILL',
  });
}

const apps = setsOfFloors().map((peers, index) => ({
  peers,
  // Both builds load the peers, each in its own way.
  type: index % 2 === 0 ? 'module' : 'commonjs',
  title: `Nest ${peers['@nestjs/core']} and schedule ${peers['@nestjs/schedule']}`,
  cwd: join(folder, `app-${index}`),
}));

it.each(apps)('works on the floors that go with $title, as $type', async ({ peers, type, cwd }) => {
  const versions = Object.entries({ ...peers, ...companionsOf(peers) });
  const packages = [tarball, ...versions.map((pair) => pair.join('@'))];
  // The first releases of Nest 11 and 12 still name the major before as their own peer.
  await createApp('floors', cwd, '--legacy-peer-deps', ...packages);
  await run(['npm', 'pkg', 'set', `type=${type}`], { cwd });
  await run([join(root, 'node_modules/.bin/tsc')], { cwd });

  const report = await runSmokeTest(cwd);

  expect(report).toMatch(/^# pass [1-9]\d*\n# fail 0\n# cancelled 0\n# skipped 0\n# todo 0$/m);
  for (const [name, floor] of Object.entries(peers)) {
    expect(await installedVersion(cwd, name), name).toBe(floor);
  }
});

it('depends on no package that needs a newer Node.js than it does', () => {
  const node = minVersion(manifest.engines.node);
  const tooNew = Object.entries(readJson('package-lock.json').packages)
    .filter(([, { dev, devOptional }]) => !dev && !devOptional)
    .filter(([, { engines }]) => !satisfies(node, engines?.node ?? '*'));

  expect(tooNew.map(([path]) => path)).toEqual([]);
});
