import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratchFolder, start } from './commands.js';
import { startOnTerminal } from './terminal.js';

const folder = await scratchFolder();
let machines = 0;

/** The command that asks for Redis and memcached as `uid`, with only stand-ins on its PATH. */
async function setupOn(programs: Record<string, string>, uid: number, CI = '') {
  const PATH = join(folder, `machine-${machines++}`);
  await mkdir(PATH);
  await symlink('/usr/bin/env', join(PATH, 'env'));
  for (const [name, script] of Object.entries(programs)) {
    await writeFile(join(PATH, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const script = `
    import { installPrograms } from './scripts/shared/programs.js';
    process.getuid = () => ${uid};
    await installPrograms(['redis-server', 'memcached', 'redis-server']);`;
  const node = [process.execPath, '--input-type=module', '--eval', script];
  return ['env', `PATH=${PATH}`, `CI=${CI}`, ...node];
}

async function installOn(programs: Record<string, string>, uid = 0, CI = '') {
  return start(await setupOn(programs, uid, CI)).ended;
}

const apt = { 'apt-get': 'echo "ran apt-get $*" >&2' };
const withSudo = { ...apt, sudo: 'echo "ran sudo $*"' };
const USER = 1000;
const PROMPT = 'Run it now? [y/N] ';

it('says what it is about to install, and installs only what is missing', async () => {
  const { code, output } = await installOn({ ...apt, memcached: '' });

  expect(code).toBe(0);
  expect(output).toMatch(
    /missing: redis-server\.\nInstalling.*ran apt-get install.* redis-server\n$/s,
  );
});

it.each(['true', '1', 'TRUE', 'woodpecker'])('uses sudo unasked where CI is %j', async (CI) => {
  const { code, output } = await installOn(withSudo, USER, CI);

  expect(code).toBe(0);
  expect(output).toMatch(/ran sudo .*apt-get install .*recommends redis-server memcached\n/);
});

it.each(['', 'false', ' False', '0'])('only prints the command where CI is %j', async (CI) => {
  const { code, output } = await installOn(withSudo, USER, CI);

  expect(code).toBe(1);
  expect(output).not.toContain('ran ');
  expect(output).toMatch(/try again:\n {2}sudo apt-get install .* redis-server memcached\n$/);
});

it.each([
  ['there is no apt', {}, 0, 'brew install redis memcached'],
  ['there is no sudo', apt, USER, 'apt-get install .* redis-server memcached'],
  ['sudo refuses', { ...apt, sudo: 'exit 1' }, USER, 'sudo apt-get install .* memcached'],
])('ends with the one command to run when %s', async (_, programs, uid, command) => {
  const { code, output } = await installOn(programs, uid, 'true');

  expect(code).toBe(1);
  expect(output).toMatch(new RegExp(`\\n  ${command}\\n$`));
});

describe('on a terminal', () => {
  it.each(['y\n', ' Yes \n'])('shows the command, and runs it after %j', async (keys) => {
    const terminal = startOnTerminal(await setupOn(withSudo, USER));

    await terminal.answer(PROMPT, keys);

    const { code, output } = await terminal.ended;
    const [before, after] = output.split(PROMPT);
    expect(code).toBe(0);
    expect(before).toMatch(/sudo apt-get install .* redis-server memcached/);
    expect(before).not.toContain('ran ');
    expect(after).toMatch(/ran sudo .*apt-get install .*redis-server memcached/);
  });

  it.each([
    ['no', 'n\n', 1],
    ['Enter alone', '\n', 1],
    ['another word', 'yesterday\n', 1],
    ['Ctrl-D', '\x04', 1],
    ['Ctrl-C', '\x03', 130],
  ])('installs nothing after %s', async (_, keys, exitCode) => {
    const terminal = startOnTerminal(await setupOn(withSudo, USER));

    await terminal.answer(PROMPT, keys);

    const { code, output } = await terminal.ended;
    expect(code).toBe(exitCode);
    expect(output).not.toContain('ran ');
  });

  it.each([
    ['of root', 0, ''],
    ['in CI', USER, 'true'],
  ])('asks nothing %s', async (_, uid, CI) => {
    const { code, output } = await startOnTerminal(await setupOn(withSudo, uid, CI)).ended;

    expect(code).toBe(0);
    expect(output).not.toContain(PROMPT);
    expect(output).toMatch(/ran .*apt-get install/);
  });
});
