import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder, start } from './commands.js';

const folder = await scratchFolder();
let machines = 0;

/** Asks for Redis and memcached as `uid`, on a PATH that holds only stand-ins for `programs`. */
async function installOn(programs: Record<string, string>, uid = 0) {
  const PATH = join(folder, `machine-${machines++}`);
  await mkdir(PATH);
  await symlink('/usr/bin/env', join(PATH, 'env'));
  for (const [name, script] of Object.entries(programs)) {
    await writeFile(join(PATH, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const script = `
    import { installPrograms } from './scripts/shared/programs.js';
    process.getuid = () => ${uid};
    await installPrograms(['redis-server', 'memcached']);`;
  return start([process.execPath, '--input-type=module', '--eval', script], { env: { PATH } })
    .ended;
}

const apt = { 'apt-get': 'echo "ran apt-get $*" >&2' };

it('says what it is about to install, and installs only what is missing', async () => {
  const { code, output } = await installOn({ ...apt, memcached: '' });

  expect(code).toBe(0);
  expect(output).toMatch(
    /missing: redis-server\.\nInstalling.*ran apt-get install.* redis-server\n$/s,
  );
});

it('uses sudo for a user who is not root', async () => {
  const { code, output } = await installOn({ ...apt, sudo: 'echo "ran sudo $*"' }, 1000);

  expect(code).toBe(0);
  expect(output).toMatch(/ran sudo .*apt-get install .*redis-server memcached/);
});

it.each([
  ['there is no apt', {}, 0, 'brew install redis memcached'],
  ['there is no sudo', apt, 1000, 'apt-get install .* redis-server memcached'],
  ['sudo refuses', { ...apt, sudo: 'exit 1' }, 1000, 'sudo apt-get install .* memcached'],
])('ends with the one command to run when %s', async (_, programs, uid, command) => {
  const { code, output } = await installOn(programs, uid);

  expect(code).toBe(1);
  expect(output).toMatch(new RegExp(`\\n  ${command}\\n$`));
});
