import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { fileStore } from '../../lib/stores/file/index.js';
import { KeyDirectory } from '../../lib/stores/file/key-directory.js';
import { eventually } from '../support/eventually.js';
import { closedAfterTest, describeContract, MINUTE, startChild, valueOf } from './suites.js';

const root = fs.mkdtempSync(join(tmpdir(), 'scheduling-file-'));
afterAll(() => fs.rmSync(root, { recursive: true, maxRetries: 5 }));

function setup() {
  const directory = fs.mkdtempSync(join(root, 'store-'));
  const entries = () =>
    (fs.readdirSync(directory, { recursive: true }) as string[]).map((name) =>
      join(directory, name),
    );
  const valueFiles = () =>
    entries().filter((path) => fs.statSync(path).isFile() && !path.includes('swept'));
  return { directory, entries, valueFiles, store: closedAfterTest(fileStore(directory)) };
}

describeContract('fileStore', () => fileStore(join(root, 'created', 'on demand')));

describe('fileStore', () => {
  it('grants each number once while processes are stopped and killed in mid-write', async () => {
    const { directory, store } = setup();
    const won: number[] = [];
    const children = Array.from({ length: 4 }, () =>
      startChild('./file-counter.ts', [directory]).on('message', (n) => won.push(n as number)),
    );
    await Promise.all(children.map((child) => once(child, 'message')));
    async function expectProgress() {
      const before = won.length;
      await eventually(() => expect(won.length).toBeGreaterThan(before + 20));
      expect(await valueOf(store, 'counter')).toHaveLength(50_000);
    }

    for (let round = 0; round < 20; round++) {
      const stopped = children.filter((_, index) => index !== round % children.length);
      stopped.forEach((child) => child.kill('SIGSTOP'));
      await expectProgress();
      stopped.forEach((child) => child.kill('SIGCONT'));
    }
    for (const child of children) {
      await expectProgress();
      child.kill('SIGKILL');
      await once(child, 'exit');
    }

    expect(new Set(won).size).toBe(won.length);
    expect(parseInt((await valueOf(store, 'counter'))!)).toBeGreaterThanOrEqual(won.length);
  });

  it('refuses a writer that wakes after the key was swept and created again', () => {
    const { directory } = setup();
    const key = new KeyDirectory(join(directory, 'key'), join(directory, 'scratch'));
    key.replace(undefined, 'same', 1000);
    const stale = key.current();

    key.sweep(2000);
    key.replace(undefined, 'same', 1000);

    expect(key.replace(stale, 'late', 3000)).toBe(false);
    expect(key.replace(undefined, 'late', 3000)).toBe(false);
    expect(key.valueOf(key.current()!)).toBe('same');
  });

  it('sweeps expired keys and abandoned drafts from a short-lived process', async () => {
    const { directory, store, valueFiles } = setup();
    await store.write('kept', 'old', 60 * MINUTE);
    await store.write('kept', 'new', 60 * MINUTE);
    for (let n = 0; n < 300; n++) await store.write(`brief${n}`, 'value', MINUTE);
    await store.close!();
    fs.writeFileSync(join(directory, 'scratch-v1', 'abandoned'), 'draft');
    const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 11 * MINUTE);
    onTestFinished(() => later.mockRestore());

    const next = fileStore(directory);
    await next.write('another', 'value', MINUTE);
    await next.close!();

    expect(
      valueFiles()
        .map((path) => fs.readFileSync(path, 'utf8'))
        .sort(),
    ).toEqual(['new', 'value']);
    expect(fs.readdirSync(join(directory, 'keys-v1'))).toHaveLength(2);
  });

  it('treats a value cut short by a power failure as absent', async () => {
    const { store, valueFiles } = setup();
    await store.write('key', 'a whole value', MINUTE);

    fs.truncateSync(valueFiles()[0]!, 3);

    expect(await store.swap('key', undefined, 'new', MINUTE)).toMatchObject({ swapped: true });
  });

  it('carries on after its directory was deleted', async () => {
    const { directory, store } = setup();
    await store.write('key', 'old', MINUTE);

    fs.rmSync(directory, { recursive: true });

    expect(await store.swap('key', undefined, 'new', MINUTE)).toMatchObject({ swapped: true });
  });

  it('lets no other user at its files', async () => {
    const { store, entries } = setup();
    await store.write('key', 'value', MINUTE);

    expect(new Set(entries().map((path) => fs.statSync(path).mode & 0o077))).toEqual(new Set([0]));
  });

  it.each([0o770, 0o1777])('refuses a directory that others can write to (%i)', async (mode) => {
    const { directory, store } = setup();
    fs.chmodSync(directory, mode);

    expect(() => store.validate!()).toThrow(/other users can write to it/);
    await expect(store.read(['key'])).rejects.toThrow(/other users can write to it/);
  });

  it("refuses another user's directory", () => {
    const { store } = setup();
    const user = vi.spyOn(process, 'geteuid').mockReturnValue(process.geteuid!() + 1);
    onTestFinished(() => user.mockRestore());

    expect(() => store.validate!()).toThrow(/another user owns it/);
  });
});
