import { describe, expect, it } from 'vitest';
import { createProject } from './project.js';

describe('commands that reach other processes', () => {
  it("pause and hold back the crontab's runs with no store, and say whom they reach", async () => {
    const { cli } = createProject({ tasks: ['minutely'] }, { NODE_ENV: 'production' });
    const state = async () => JSON.parse((await cli('list', '--json')).stdout)[0];
    await cli('run');

    const paused = await cli('pause', 'minutely');
    expect(paused.code).toBe(0);
    expect(paused.stderr).toContain('does not reach a long-running app');
    await cli('down');
    expect(await state()).toMatchObject({
      paused: true,
      inMaintenance: true,
      lastRun: { status: 'succeeded' },
    });

    await Promise.all([cli('up'), cli('pause')]);
    expect((await cli('resume')).stdout).toContain('Still paused by name: "minutely"');
    await cli('resume', 'minutely');
    expect(await state()).toMatchObject({ paused: false, inMaintenance: false });
  }, 180_000);

  it('show and free a lock that another process holds', async () => {
    const { cli, journal } = createProject({ tasks: ['holds'], options: { lease: '9s' } });
    expect((await cli('run')).stdout).toContain('No tasks are due.');
    const holder = cli('test', 'holds');
    await expect.poll(journal, { timeout: 40_000 }).toEqual(['holding']);

    expect((await cli('list')).stdout).toContain(`pid ${holder.child.pid}`);
    const second = await cli('test', 'holds');
    expect(second).toMatchObject({ code: 1, stdout: expect.stringContaining('(overlap)') });
    expect((await cli('clear-cache')).stdout).toContain('Freed the lock of "holds".');
    await holder;
    expect(journal()).toEqual(['holding', 'aborted']);
    expect((await cli('interrupt')).code).toBe(0);
  }, 180_000);

  it.each([
    ['pause', 'no store and no crontab', {}],
    ['interrupt', 'memoryStore()', { memory: true }],
    ['run', 'memoryStore()', { memory: true }],
  ])('refuse to %s with %s', async (command, _case, settings) => {
    const { cli, journal } = createProject({ tasks: ['minutely'], ...settings });
    const { code, stderr } = await cli(command);
    expect(code).toBe(1);
    expect(stderr).toContain('the memory store is private');
    expect(journal()).toEqual([]);
  });
});
