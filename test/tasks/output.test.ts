import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Tail } from '../../lib/tasks/output/tail.js';
import { createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { bootTask, fail, read, runTask, scratchFile } from './helpers.js';

const writing = (text) => (schedule) => schedule.call('task', ({ write }) => void write(text));

describe('output files', () => {
  it.each([
    ['sendOutputTo', 'line\n'],
    ['appendOutputTo', 'line\nline\n'],
  ])('%s creates the folders, and after two runs holds %j', async (method, expected) => {
    const file = scratchFile('logs/nightly/out.log');
    const { run } = await bootTask((schedule) => writing('line\n')(schedule)[method](file));

    await run();
    await run();

    expect(read(file)).toBe(expected);
  });

  it('are complete when the later hooks run, and take what hooks write', async () => {
    const file = scratchFile();
    let seen;

    await runTask((schedule) =>
      writing('task ')(schedule)
        .sendOutputTo(file)
        .before(({ write }) => write('before '))
        .after(() => (seen = read(file)))
        .after(({ write }) => write('after')),
    );

    expect(seen).toBe('before task ');
    expect(read(file)).toBe('before task after');
  });

  it.each([
    ['opened', () => join(plainFile(), 'out.log'), /ENOTDIR|EEXIST/],
    ['written', () => '/dev/full', /ENOSPC/],
  ])('that cannot be %s are reported once, and the run goes on', async (_, path, says) => {
    const program = ['-c', 'head -c 500000 /dev/zero; echo end'];

    const { status, output, app } = await runTask((s) =>
      s.exec('sh', program).sendOutputTo(path()),
    );

    expect(status).toBe('succeeded');
    expect(output.endsWith('end\n')).toBe(true);
    expect(app.errors).toMatchObject([{ source: 'hook', error: { code: 'OUTPUT_FAILED' } }]);
    expect(app.errors[0].error.message).toMatch(says);
  });

  it('take what a run writes after its timeout, and nothing once it has ended', async () => {
    const cluster = createCluster();
    const file = scratchFile();
    let lateWrite;
    const linger = async ({ write }) => {
      lateWrite = write;
      await cluster.clock.sleep('10s');
      await write('lingering');
    };
    const { run, registry, errors } = await bootTask(
      (schedule) => schedule.call('task', linger).timeout('1s').sendOutputTo(file),
      { cluster },
    );
    void run();
    await cluster.advance('10s');
    await eventually(async () => expect((await registry.get('task')).running).toBe(false));

    await lateWrite('too late');

    expect(read(file)).toBe('lingering');
    expect(errors).toMatchObject([{ error: { code: 'TASK_TIMEOUT' } }]);
  });

  it('take all of a large output from a program', async () => {
    const file = scratchFile();
    const size = 50_000_000;

    const { output } = await runTask((s) =>
      s.exec('head', ['-c', size, '/dev/zero']).sendOutputTo(file),
    );

    expect(statSync(file).size).toBe(size);
    expect(output).toHaveLength(64_000);
  });

  it('hold a method back, so that memory stays flat, and let it reuse its buffer', async () => {
    const file = scratchFile();
    const buffer = Buffer.alloc(4096);
    let mostUnwritten = 0;
    const flood = async ({ write }) => {
      for (let count = 1; count <= 250; count++) {
        await write(buffer.fill((count % 10) + 48));
        mostUnwritten = Math.max(mostUnwritten, count * buffer.length - statSync(file).size);
      }
    };

    await runTask((schedule) => schedule.call('task', flood).sendOutputTo(file));

    const digits = Array.from({ length: 250 }, (_, index) => String((index + 1) % 10));
    expect(mostUnwritten).toBeLessThan(150_000);
    expect(read(file) === digits.map((digit) => digit.repeat(4096)).join('')).toBe(true);
  });
});

describe('the output of a method', () => {
  it('is kept apart between concurrent runs, and a shared file loses none of it', async () => {
    const file = scratchFile();
    const outputs = new Map();
    const chatter = async ({ write, runId }) => {
      for (let line = 0; line < 20; line++) await Promise.all([write(`${runId}\n`), nextTurn()]);
    };
    const { run } = await bootTask((schedule) =>
      schedule
        .call('task', chatter)
        .allowOverlapping()
        .appendOutputTo(file)
        .after(({ runId }, { output }) => outputs.set(runId, output)),
    );

    await Promise.all([run(), run(), run()]);

    expect(outputs.size).toBe(3);
    for (const [runId, output] of outputs) expect(output).toBe(`${runId}\n`.repeat(20));
    const sorted = (text) => text.split('\n').sort();
    expect(sorted(read(file))).toEqual(sorted([...outputs.values()].join('')));
  });

  it('is dropped if the task has no use for it', async () => {
    const { run, registry } = await bootTask((schedule) =>
      schedule.call('task', (context) => ({ ...context }).write('unheard')),
    );

    expect((await run()).status).toBe('succeeded');
    expect((await registry.history('task'))[0]).not.toHaveProperty('output');
  });
});

describe('storeOutput', () => {
  it('keeps the last 8 kB of a failed run in the history', async () => {
    const handler = ({ write }) => write(`${'€'.repeat(50_000)}end`).then(fail);

    const { app } = await runTask((schedule) => schedule.call('task', handler).storeOutput());

    const [{ status, output }] = await app.registry.history('task');
    expect(status).toBe('failed');
    expect(output).toBe(`[Earlier output is left out]\n${'€'.repeat(2656)}end`);
  });

  it('keeps within 8 kB when the output is not text', async () => {
    const { app } = await runTask((s) => writing(Buffer.alloc(20_000, 0xff))(s).storeOutput());

    const [{ output }] = await app.registry.history('task');
    expect(Buffer.byteLength(output)).toBe(8000);
  });
});

describe('a tail', () => {
  it('is the longest run of whole characters at the end that fits, however it arrives', () => {
    const texts = fc.string({ unit: fc.constantFrom('a', 'é', '€', '😀'), size: 'medium' });
    const sizes = fc.integer({ min: 1, max: 40 });
    const property = fc.property(texts, sizes, sizes, (text, limit, step) => {
      const tail = new Tail(limit);
      const bytes = Buffer.from(text);
      for (let at = 0; at < bytes.length; at += step) tail.add(bytes.subarray(at, at + step));
      const expected = [...text];
      while (Buffer.byteLength(expected.join('')) > limit) expected.shift();

      expect(tail.text()).toBe(expected.join(''));
      expect(tail.isCut).toBe(bytes.length > limit);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

function plainFile() {
  const path = scratchFile();
  writeFileSync(path, '');
  return path;
}
