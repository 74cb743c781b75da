import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { freePort } from '../support/free-port.js';
import { BIN, createProject, OWN_BOOTSTRAP } from './project.js';

describe('list', () => {
  it('prints a table with the schedule in words, the zone, the next run and the lock', async () => {
    const { code, stdout } = await createProject({ tasks: ['report'] }).cli('list');
    expect(code).toBe(0);
    expect(stdout).toMatch(/report .* At 02:30, .* Europe\/Berlin .*-02-29 01:30:00 .* free/);
  });

  it('prints all of a long JSON listing and nothing else on stdout', async () => {
    const { stdout, stderr } = await createProject({ tasks: ['many'] }).cli('list', '--json');
    expect(JSON.parse(stdout)).toHaveLength(1000);
    expect(stderr).toMatch(/a banner[^]*a warning/);
  });

  it('works from a bootstrap of the app', async () => {
    const { start } = createProject({ tasks: ['report'] });
    const { code, stdout } = await start(OWN_BOOTSTRAP, ['list', '--json']);
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject([{ name: 'report' }]);
  });
});

describe('the executable', () => {
  it('explains itself, and suggests a mistyped command, without an app', async () => {
    const { start } = createProject();
    const [help, mistyped] = await Promise.all([start(BIN, ['--help']), start(BIN, ['lsit'])]);
    expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining('* * * * *') });
    expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('mean list?') });
  });

  it.each([
    [undefined, /no file .*dist.app\.module\.js.*--module/],
    ['exports.Other = class {};', /does not export AppModule/],
    ['Object.assign(exports, { AppModule: class {} });', /Import SchedulingModule\.forRoot/],
    ['throw new Error("DATABASE_URL is missing");', /DATABASE_URL is missing\n +at /],
  ])('says what is wrong with the module %s', async (source, message) => {
    const { start, directory } = createProject();
    if (source) writeFileSync(join(directory, 'root.cjs'), source);
    const { code, stderr } = await start(BIN, source ? ['-m', 'root.cjs', 'list'] : ['list']);
    expect(code).toBe(1);
    expect(stderr).toMatch(message);
  });

  it('shows why the app does not boot', async () => {
    const { code, stderr } = await createProject({ tasks: ['invalid'] }).cli('run');
    expect(code).toBe(1);
    expect(stderr).toMatch(/error: Task "invalid": .*61/);
  });

  it.each(['run', 'list'])('fails to %s while the store is down', async (command) => {
    const storeUrl = `redis://127.0.0.1:${await freePort()}`;
    const { code, stderr } = await createProject({ tasks: ['report'], storeUrl }).cli(command);
    expect(code).toBe(1);
    expect(stderr).toContain('error: The redis store is unavailable');
  });
});
