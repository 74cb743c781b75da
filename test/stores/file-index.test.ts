import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { fileStore } from '../../lib/stores/file/index.js';
import { eventually } from '../support/eventually.js';
import { closedAfterTest, startChild } from './suites.js';

const root = fs.mkdtempSync(join(tmpdir(), 'scheduling-file-index-'));
afterAll(() => fs.rmSync(root, { recursive: true, maxRetries: 5 }));

const entry = { value: 'held', score: 1 };

function setup() {
  const directory = fs.mkdtempSync(join(root, 'store-'));
  const open = () => closedAfterTest(fileStore(directory)).index!;
  const logs = () =>
    (fs.readdirSync(directory, { recursive: true }) as string[])
      .filter((name) => name.endsWith('.log'))
      .map((name) => join(directory, name));
  return { directory, open, logs, index: open() };
}

describe('the index of fileStore', () => {
  it('grants each number once, and loses no entry, while writers are stopped and killed', async () => {
    const { directory, index, open } = setup();
    await index.swap('c', 'bystander', undefined, entry);
    const won: number[] = [];
    const children = Array.from({ length: 3 }, () =>
      startChild('./file-index-counter.ts', [directory]).on('message', (n) =>
        won.push(n as number),
      ),
    );
    await Promise.all(children.map((child) => once(child, 'message')));
    async function expectProgress() {
      const before = won.length;
      await eventually(() => expect(won.length).toBeGreaterThan(before + 25));
    }

    for (let round = 0; round < 12; round++) {
      const stopped = children[round % children.length]!;
      stopped.kill('SIGSTOP');
      await expectProgress();
      stopped.kill('SIGCONT');
    }
    for (const child of children) {
      await expectProgress();
      child.kill('SIGKILL');
      await once(child, 'exit');
    }

    expect(new Set(won).size).toBe(won.length);
    for (const reader of [index, open()]) {
      const [bystander, counter] = (await reader.list('c', { limit: 5 })).entries;
      expect(bystander).toEqual({ id: 'bystander', ...entry });
      expect(counter!.score).toBeGreaterThanOrEqual(Math.max(...won));
    }
  });

  it('keeps one small log however often an entry changes', async () => {
    const { index, logs } = setup();
    const valueAt = (n: number) => (n < 0 ? undefined : `${n}`.padEnd(50_000));

    for (let n = 0; n < 100; n++) {
      await index.swap('c', 'id', valueAt(n - 1), { value: valueAt(n)!, score: n });
    }

    expect(logs()).toHaveLength(1);
    expect(fs.statSync(logs()[0]!).size).toBeLessThan(1_200_000);
    expect((await index.read('c', ['id'])).values).toEqual([valueAt(99)]);
  });

  it.each([
    ['half a line', '\n{"id":"torn","next":{"val'],
    ['a long stretch of zeros', '\0'.repeat(5_000_000)],
    ['a seal and no new log', '\n"sealed"\n'],
  ])('goes on after a crash that left %s', async (_, remains) => {
    const { index, open, logs } = setup();
    await index.swap('c', 'before', undefined, entry);
    fs.appendFileSync(logs()[0]!, remains);

    await open().swap('c', 'later', undefined, entry);

    expect((await index.list('c', { limit: 5 })).entries).toMatchObject([
      { id: 'before' },
      { id: 'later' },
    ]);
  });

  it('does not write to a log that was deleted', async () => {
    const { directory, index, open } = setup();
    await index.swap('c', 'id', undefined, entry);
    fs.rmSync(directory, { recursive: true });

    await index.swap('c', 'id', undefined, { value: 'anew', score: 2 });

    expect((await open().read('c', ['id'])).values).toEqual(['anew']);
  });
});
