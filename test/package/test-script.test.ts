import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder, start } from './commands.js';

const folder = await scratchFolder();
let projects = 0;

/** Runs `npm test` on one test file, in a project of its own. */
async function npmTest(source: string) {
  const project = join(folder, `project-${projects++}`);
  await mkdir(project);
  await writeFile(join(project, 'one.test.js'), source);
  const { code, stdout } = await start(['npm', 'test', '--', '--globals', '--root', project]).ended;
  return { code, stdout, lastLine: stdout.trim().split('\n').at(-1) };
}

const passing = "it('adds', () => expect(1 + 1).toBe(2));";

it('ends with the count of what passed', async () => {
  expect(await npmTest(passing)).toMatchObject({ code: 0, lastLine: '1 passed, 0 failed' });
});

it('fails on a skipped test and on a todo, and names them', async () => {
  const result = await npmTest(`${passing} it.skip('later', () => {}); it.todo('one day');`);

  expect(result).toMatchObject({ code: 1, lastLine: '1 passed, 2 failed' });
  expect(result.stdout).toMatch(/NOT RUN.*later\nNOT RUN.*one day/);
});

it.each([
  ['a failing test', "it('adds', () => expect(1 + 1).toBe(3));", 0],
  ['.only', "it.only('alone', () => {});", 0],
  ['a file that does not load', "throw new Error('broken');", 0],
  ['an unhandled rejection', `${passing} Promise.reject(new Error('stray'));`, 1],
])('fails on %s', async (_, source, passed) => {
  expect(await npmTest(source)).toMatchObject({ code: 1, lastLine: `${passed} passed, 1 failed` });
});

it('asks only for the programs that the selected tests start', async () => {
  const PATH = join(folder, 'bare-machine');
  await mkdir(PATH);
  await symlink(process.execPath, join(PATH, 'node'));
  const testOn = (path) => start(['node', 'scripts/test.js', path], { env: { PATH } }).ended;

  const [calendar, memcached] = await Promise.all(
    ['test/calendar/zone.test.ts', 'test/stores/memcached.test.ts'].map(testOn),
  );

  expect(calendar).toMatchObject({ code: 0, stdout: expect.stringMatching(/ 0 failed\n$/) });
  expect(memcached.output).toContain('needed and missing: memcached.');
  expect(memcached).toMatchObject({ code: 1, stdout: expect.stringMatching(/ 1 failed\n$/) });
});
