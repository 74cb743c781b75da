import { readdirSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { needsOf } from '../../scripts/shared/needs.js';
import { root, scratchFolder } from './commands.js';

const folder = await scratchFolder();
const support = (name: string) => join(root, 'test/support', name);
let files = 0;

async function write(source: string) {
  const file = join(folder, `module-${files++}.ts`);
  await writeFile(file, source);
  return file;
}

it('takes a test that uses only the library to be quick, and to need nothing', async () => {
  const test = await write(`import { boot } from '${support('app.js')}'; boot([]);`);

  expect(await needsOf(test)).toEqual({ group: 'quick', programs: [], builds: [] });
});

it('finds the server that a test uses through a helper, and not the one that it leaves', async () => {
  const helper = await write(`
    import { startPostgres } from '${support('postgres-server.js')}';
    import { startRedis } from '${support('redis-server.js')}';
    export const useRedis = () => startRedis();
    export const usePostgres = () => startPostgres();`);
  const test = await write(`import { useRedis } from '${helper}'; useRedis();`);

  expect(await needsOf(test)).toEqual({
    group: 'processes',
    programs: ['redis-server'],
    builds: [],
  });
});

it('builds the library for a test that imports it by name', async () => {
  const test = await write(`await import('nestjs-scheduling/testing');`);

  expect(await needsOf(test)).toEqual({ group: 'package', programs: [], builds: ['library'] });
});

it('leaves a test that does not compile in the quick run, to fail there', async () => {
  expect(await needsOf(await write('const = ;'))).toMatchObject({ group: 'quick' });
});

const servers = readdirSync(support('.')).filter((name) => name.endsWith('-server.ts'));

it.each(servers)('keeps %s out of the quick run, and knows its program', async (name) => {
  const { group, programs } = await needsOf(support(name));

  expect(group).toBe('processes');
  // Dynalite comes from npm.
  expect(programs).toHaveLength(name === 'dynamodb-server.ts' ? 0 : 1);
});

it.each(['typescript', 'esbuild', '@opentelemetry/sdk-metrics'])(
  'keeps a test that uses %s out of the processes that quick tests share',
  async (name) => {
    const test = await write(`import * as used from '${name}'; console.log(used);`);

    expect(await needsOf(test)).toMatchObject({ group: 'processes' });
  },
);
