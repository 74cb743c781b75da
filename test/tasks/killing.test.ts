import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { SUPERVISOR } from '../../lib/tasks/kinds/supervisor.js';
import { createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import {
  bootTask,
  fixture,
  isAlive,
  read,
  runTask,
  scratchFile,
  stubbornFamily,
} from './helpers.js';

async function startFamily(configure = (task) => task, options = {}) {
  const { args, started } = stubbornFamily();
  const app = await bootTask((schedule) => configure(schedule.exec('sh', args)), options);
  const result = app.run();
  return { ...app, ...(await started()), result };
}

const allGone = (pids) => eventually(() => expect(pids.filter(isAlive)).toEqual([]));

describe('a program and its children', () => {
  it('are killed on a timeout, and hold the lock until they are gone', async () => {
    const cluster = createCluster();
    const { result, family, run, registry } = await startFamily((task) => task.timeout('1s'), {
      cluster,
    });

    await cluster.clock.advance('1s');

    expect((await result).error.code).toBe('TASK_TIMEOUT');
    expect(await run()).toMatchObject({ status: 'skipped' });
    await eventually(async () => expect((await registry.get('task')).running).toBe(false));
    expect(family.filter(isAlive)).toEqual([]);
  });

  it('get SIGTERM first, and what they write then still reaches the file', async () => {
    const cluster = createCluster();
    const file = scratchFile();
    const script = `trap 'echo bye; exit 0' TERM; sleep 120 & echo ready; wait`;
    const { run } = await bootTask(
      (schedule) => schedule.exec('sh', ['-c', script]).timeout('1s').sendOutputTo(file),
      { cluster },
    );
    const result = run();
    await eventually(() => expect(read(file)).toBe('ready\n'));

    await cluster.clock.advance('1s');

    expect((await result).status).toBe('failed');
    await eventually(() => expect(read(file)).toBe('ready\nbye\n'));
  });

  it('are killed when the lock is lost', async () => {
    const cluster = createCluster();
    const { result, family, registry } = await startFamily(undefined, { cluster });

    await registry.releaseLock('task');
    await cluster.clock.advance('3s');

    expect((await result).error.code).toBe('LOCK_LOST');
    expect(family.filter(isAlive)).toEqual([]);
  });

  it('are killed at the shutdown timeout', async () => {
    const { result, family, supervisor, app } = await startFamily(undefined, {
      shutdownTimeout: '0s',
    });

    await app.close();

    expect((await result).error.code).toBe('SHUTTING_DOWN');
    expect([supervisor, ...family].filter(isAlive)).toEqual([]);
  });

  it('are killed when the app gets SIGKILL', async () => {
    const { args, started } = stubbornFamily();
    const parent = spawn(process.execPath, ['--import', 'tsx', fixture('parent.ts'), ...args]);
    onTestFinished(() => void parent.kill('SIGKILL'));
    const { supervisor, family } = await started();
    expect(family.filter(isAlive)).toEqual(family);

    parent.kill('SIGKILL');

    await allGone([supervisor, ...family]);
  });

  it('do not run on if the app died before the supervisor had started', async () => {
    const order = { file: 'sleep', args: ['120'], env: process.env, graceMs: 10 };
    const supervisor = spawn(process.execPath, ['-e', SUPERVISOR], {
      stdio: Array(4).fill('pipe'),
    });

    supervisor.stdin.end(`${JSON.stringify(order)}\n`);

    const [news] = await Promise.all([supervisor.stdout.toArray(), once(supervisor, 'exit')]);
    expect(news.join('')).toContain('"signal":"SIGTERM"');
  });

  it('are killed if their supervisor is', async () => {
    const { result, family, supervisor } = await startFamily();

    process.kill(supervisor, 'SIGKILL');

    expect((await result).error.message).toMatch(/supervisor died/);
    await allGone(family);
  });

  it('never start if the run is aborted first', async () => {
    const file = scratchFile();
    const cluster = createCluster();
    const { error } = await runTask(
      (schedule) => schedule.exec('touch', [file]).before(() => cluster.clock.stall('1m')),
      { cluster },
    );

    expect(error.code).toBe('LOCK_LOST');
    expect(existsSync(file)).toBe(false);
  });
});

describe('what a program leaves behind', () => {
  it('is awaited while it can still write output', async () => {
    const script = '(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; echo late) & echo early';

    const { status, output } = await runTask((schedule) => schedule.exec('sh', ['-c', script]));

    expect({ status, output }).toEqual({ status: 'succeeded', output: 'early\nlate\n' });
  });

  it('is killed otherwise, before the lock is freed', async () => {
    const script = 'sleep 120 >/dev/null 2>&1 & echo $!';

    const { status, output } = await runTask((schedule) => schedule.exec('sh', ['-c', script]));

    expect(status).toBe('succeeded');
    expect(output).toMatch(/^\d+\n$/);
    expect(isAlive(Number(output))).toBe(false);
  });

  it('cannot hold the lock past an abort by leaving the group with the output open', async () => {
    const file = scratchFile();
    const escape = `
      const options = { detached: true, stdio: 'inherit' };
      const child = require('node:child_process').spawn('sleep', ['120'], options);
      child.unref();
      process.stdout.write(String(child.pid));`;
    const { run, app } = await bootTask(
      (schedule) => schedule.exec(process.execPath, ['-e', escape]).sendOutputTo(file),
      { shutdownTimeout: '0s' },
    );
    const result = run();
    await eventually(() => expect(read(file)).toMatch(/^\d+$/));
    const escaped = Number(read(file));
    onTestFinished(() => void process.kill(escaped));

    await app.close();

    expect((await result).error.code).toBe('SHUTTING_DOWN');
  });
});
