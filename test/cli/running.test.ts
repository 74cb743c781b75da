import { describe, expect, it, onTestFinished } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { createProject } from './project.js';

const PATIENT = { timeout: 40_000 };

async function redisConnection() {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  return redis.connection;
}

describe('run', () => {
  it('runs a task once among three commands, with no configuration, in production', async () => {
    const project = createProject({ tasks: ['minutely'] }, { NODE_ENV: 'production' });
    const results = await Promise.all([1, 2, 3].map(() => project.cli('run')));

    expect(results.map(({ code }) => code)).toEqual([0, 0, 0]);
    // The minute may turn between two launches, so what counts is that no occurrence repeats.
    const runs = project.journal();
    expect([1, 2]).toContain(runs.length);
    expect(new Set(runs).size).toBe(runs.length);
    const output = results.map(({ stdout }) => stdout).join('');
    expect(output.match(/already-claimed/g)).toHaveLength(3 - runs.length);
    expect(output).toContain('hello from a task');
    expect(output).not.toContain('dependencies initialized');
  });

  it('fails if a task fails, after running the others, even with enabled: false', async () => {
    const project = createProject({ tasks: ['broken', 'minutely'], options: { enabled: false } });
    const { code, stdout } = await project.cli('run');
    expect(code).toBe(1);
    expect(stdout).toMatch(/"broken" failed: out of stock[^]*"minutely" succeeded/);
  });

  it('runs a guarded @Cron, and no other timer or queue job', async () => {
    const project = createProject({ redis: await redisConnection() });
    expect((await project.cli('run')).code).toBe(0);
    expect(project.journal()).toEqual(['guarded']);
  });

  it('drains on SIGTERM before it closes the app', async () => {
    const project = createProject({ tasks: ['drains'] });
    const command = project.cli('run');
    await expect.poll(project.journal, PATIENT).toEqual(['started']);
    command.child.kill('SIGTERM');
    expect((await command).code).toBe(0);
    expect(project.journal()).toEqual(['started', 'finished', 'closed']);
  });

  it('gives up on a task that ignores the shutdown', async () => {
    const project = createProject({ tasks: ['hangs'], options: { shutdownTimeout: '100ms' } });
    const command = project.cli('run');
    await expect.poll(project.journal, PATIENT).toEqual(['started']);
    command.child.kill('SIGTERM');
    expect((await command).code).toBe(1);
  });
});

describe('work', () => {
  it('runs tasks, timers and jobs until SIGTERM, even with enabled: false', async () => {
    const redis = await redisConnection();
    const project = createProject({ tasks: ['ticks'], redis, options: { enabled: false } });
    const command = project.cli('work');
    const everything = expect.arrayContaining(['tick', 'job', 'interval', 'cron']);
    await expect.poll(project.journal, PATIENT).toEqual(everything);
    command.child.kill('SIGTERM');
    expect((await command).code).toBe(0);
  });
});

describe('test', () => {
  it('runs one task and exits by its result', async () => {
    const project = createProject({ tasks: ['report', 'broken'] });
    const [good, bad, mistyped] = await Promise.all(
      ['report', 'broken', 'reprot'].map((name) => project.cli('test', name)),
    );
    expect(project.journal()).toEqual(['report']);
    expect(good).toMatchObject({ code: 0, stdout: expect.stringContaining('"report" succeeded') });
    expect(bad).toMatchObject({ code: 1, stdout: expect.stringContaining('out of stock') });
    expect(mistyped.code).toBe(1);
    expect(mistyped.stderr).toContain('Did you mean "report"?');
  });
});
