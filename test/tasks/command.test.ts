import { writeFileSync } from 'node:fs';
import { Queue } from 'bullmq';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { boot } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';
import { bootError, fixture, runTask, scratchFile } from './helpers.js';

// The whole of tsx would give nest-commander, which is CommonJS, a second copy of Nest.
const commandEntry = ['--import', 'tsx/esm', fixture('cli.ts')];

let redis;
beforeAll(async () => {
  redis = await startRedis();
  vi.stubEnv('REDIS_PORT', String(redis.port));
});
afterAll(() => redis.stop());

async function addJob() {
  const queue = new Queue('mail', { connection: redis.connection });
  onTestFinished(() => queue.close());
  await queue.add('welcome', {});
  return queue;
}

describe('command', () => {
  it('runs a nest-commander command in a process with no timers and no workers', async () => {
    const queue = await addJob();

    const { status, output } = await runTask(
      (schedule) => schedule.command('mail:send', ['--force', 'a b', '$HOME']),
      { commandEntry },
    );

    const report = { to: ['a b', '$HOME'], options: { force: true }, alsoRan: [] };
    expect({ status, output }).toEqual({
      status: 'succeeded',
      output: `${JSON.stringify(report)}\n`,
    });
    expect(await queue.getWaitingCount()).toBe(1);
  });

  it('is what keeps them off: started as a plain program, the same CLI runs all three', async () => {
    await addJob();

    const { output } = await runTask((s) =>
      s.exec(process.execPath, [...commandEntry, 'mail:send', '--wait']),
    );

    expect(JSON.parse(output).alsoRan).toEqual(['cron', 'job', 'task']);
  });

  it('fails when the CLI has no such command', async () => {
    const { error, output } = await runTask((s) => s.command('mail:sned'), { commandEntry });

    expect(error.message).toBe('The command "mail:sned" exited with code 1.');
    expect(output).toContain('unknown command');
  });

  it('fails when the command throws, although nest-commander would exit with 0', async () => {
    const { error, output } = await runTask((s) => s.command('mail:bounce'), { commandEntry });

    expect(error.message).toBe('The command "mail:bounce" exited with code 1.');
    expect(output).toContain('The mailbox is full.');
  });

  it('is named after the command, and finds an entry given without its extension', async () => {
    const entry = scratchFile('cli');
    writeFileSync(`${entry}.js`, 'console.log(process.argv.slice(2).join())');
    const { registry } = await boot((s) => s.command('prune', ['old']).yearly().storeOutput(), {
      commandEntry: entry,
    });

    await registry.run('prune');

    expect(await registry.list()).toMatchObject([
      { name: 'prune', kind: 'command', lastRun: { output: 'prune,old\n' } },
    ]);
  });

  it.each([
    ['mail:send', undefined, /needs the "commandEntry" option/],
    ['mail:send', 'dist/no-such-cli.js', /no-such-cli\.js, which is no file/],
    ['mail:send', 'test', /which is no file/],
    ['mail:send', '', /"commandEntry" must be some text/],
    ['mail:send --force', commandEntry, /Pass the arguments as a list/],
  ])('%j with the entry %j fails the boot', async (name, entry, says) => {
    const error = await bootError((schedule) => schedule.command(name), { commandEntry: entry });

    expect(error.message).toMatch(says);
  });
});
