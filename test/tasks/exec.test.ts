import { execFileSync } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { inspect } from 'node:util';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { ProcessFailedError } from '../../lib/index.js';
import { PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { boot } from '../support/app.js';
import { bootError, everythingSaidBy, nothing, runTask, scratchFile } from './helpers.js';

afterEach(() => vi.unstubAllEnvs());

const shell = (script) => (schedule) => schedule.exec('sh', ['-c', script]);

describe('exec', () => {
  it('hands each argument over as text', async () => {
    const args = ['a b', '$HOME', '`id`', '; echo no', '*', '', '"\'', 'two\nlines', '-e', 'é', 7];

    const { status, output } = await runTask((s) => s.exec('printf', ['[%s]', ...args]));

    expect(status).toBe('succeeded');
    expect(output).toBe(args.map((arg) => `[${arg}]`).join(''));
  });

  it('keeps stdout and stderr in the order they were written, and gives no stdin', async () => {
    const { output } = await runTask(shell('echo 1; echo 2 >&2; cat; echo 3; echo 4 >&2'));

    expect(output).toBe('1\n2\n3\n4\n');
  });

  it('names the task after the program, without folder or arguments', async () => {
    const spaced = scratchFile('my tool');
    symlinkSync('/bin/sh', spaced);
    const { registry } = await boot((schedule) => {
      schedule.exec('/bin/echo', ['secret']).yearly();
      schedule.exec(spaced).yearly();
    });

    expect(await registry.list()).toMatchObject([
      { name: 'echo', kind: 'exec' },
      { name: 'my tool' },
    ]);
    expect((await registry.run('my tool')).status).toBe('succeeded');
  });

  it('tells the program about its run, and does not pass on passive mode', async () => {
    vi.stubEnv(PASSIVE_VARIABLE, '1');
    vi.stubEnv('NODE_OPTIONS', '--require ./only-the-program-may-load-this.js');
    let context;

    const { output } = await runTask((s) => s.exec('env').before((given) => (context = given)));

    expect(output.split('\n')).toEqual(
      expect.arrayContaining([
        'NESTJS_SCHEDULING_TASK=task',
        `NESTJS_SCHEDULING_RUN_ID=${context.runId}`,
        `NESTJS_SCHEDULING_SCHEDULED_AT=${context.scheduledAt.toISOString()}`,
        `NESTJS_SCHEDULING_FENCING_TOKEN=${context.fencingToken}`,
        'NODE_OPTIONS=--require ./only-the-program-may-load-this.js',
      ]),
    );
    expect(output).not.toContain(PASSIVE_VARIABLE);
  });

  it.each([
    ['exit 3', 'exited with code 3', { exitCode: 3, signal: undefined }],
    ['exit 137', 'exited with code 137', { exitCode: 137, signal: undefined }],
    ['kill -KILL $$', 'was killed by SIGKILL', { exitCode: undefined, signal: 'SIGKILL' }],
  ])('fails on "%s"', async (script, says, details) => {
    const { status, error } = await runTask(shell(script));

    expect(status).toBe('failed');
    expect(error).toBeInstanceOf(ProcessFailedError);
    expect(error).toMatchObject({ message: `The program "sh" ${says}.`, ...details });
  });

  it.each([
    ['is missing', () => 'no-such-program', /not found/],
    ['may not be run', () => unexecutableFile(), /may not be executed/],
    ['fails', () => 'false', /code 1/],
  ])('keeps the arguments to itself when the program %s', async (_, program, says) => {
    const { error, app } = await runTask((s) => s.exec(program(), ['--password=hunter2']));

    expect(error.message).toMatch(says);
    expect(await everythingSaidBy(app)).not.toContain('hunter2');
  });

  it('starts the program afresh for each retry', async () => {
    const { output } = await runTask((s) => shell('echo try; exit 1')(s).retry({ attempts: 2 }));

    expect(output).toBe('try\ntry\n');
  });

  it.each([
    [['pg_dump --password=hunter2'], /whole command line.*'pg_dump', \[/],
    [['PGPASSWORD=hunter2 pg_dump'], /whole command line/],
    [[['pg_dump', 'hunter2']], /given by name/],
    [['pg_dump', '--password=hunter2'], /must be a list/],
    [['pg_dump', ['hunter2', undefined]], /Argument 2 .* undefined/],
    [['pg_dump', ['hunter2\0']], /Argument 1/],
  ])('refuses %j at boot without showing the arguments', async (given, says) => {
    const error = await bootError((schedule) => schedule.exec(...given));

    expect(error.message).toMatch(/^schedule\.exec\(\) in Tasks\.define: /);
    expect(error.message).toMatch(says);
    expect(inspect(error)).not.toContain('hunter2');
  });
});

describe('user', () => {
  // Only root can become someone else. Anyone can name themselves.
  const isRoot = process.getuid() === 0;
  const user = isRoot ? 'nobody' : userInfo().username;
  const id = (flag) => execFileSync('id', [flag, ...(isRoot ? [user] : [])], { encoding: 'utf8' });
  const home = () => execFileSync('sh', ['-c', `echo ~${user}`], { encoding: 'utf8' });

  it.each([
    ['name', () => user],
    ['id', () => Number(id('-u'))],
  ])('runs the program with the ids, groups and home of a user given by %s', async (_, given) => {
    const whoAmI = shell('id -u; id -G; echo $HOME; echo $USER');

    const { output } = await runTask((schedule) => whoAmI(schedule).user(given()));

    expect(output).toBe(`${id('-u')}${id('-G')}${home()}${user}\n`);
  });

  it('fails the boot for a user that does not exist', async () => {
    const error = await bootError((schedule) => schedule.exec('id').user('--no-such-user'));

    expect(error.message).toBe(
      `Task "task": user('--no-such-user') names no user of this machine.`,
    );
  });

  it('fails the boot on a task that is no child process', async () => {
    const error = await bootError((schedule) => schedule.call('task', nothing).user(user));

    expect(error.message).toMatch(/^Task "task": user\(\) applies to exec\(\) and command\(\)/);
  });

  it('reaches the programs of a group and leaves its other tasks alone', async () => {
    const { registry } = await boot((schedule) =>
      schedule.group(
        (task) => task.yearly().user(user).storeOutput(),
        (group) => [group.exec('id', ['-u']), group.call('inside', nothing)],
      ),
    );

    await registry.run('id');

    expect((await registry.history('id'))[0].output).toBe(id('-u'));
    expect((await registry.run('inside')).status).toBe('succeeded');
  });
});

function unexecutableFile() {
  const path = scratchFile('script.sh');
  writeFileSync(path, '#!/bin/sh\n', { mode: 0o644 });
  return path;
}
