import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { SchedulingStore } from '../../lib/stores/store.js';
import { storeContract } from '../../lib/testing/store-contract.js';
import { eventually } from '../support/eventually.js';
import { openStore, type StoreName } from './open-store.js';
import { startProxy } from './proxy.js';

export const MINUTE = 60_000;
const WITHOUT_INDEX = ['memcached', 'dynamodb'];

export function closedAfterTest(store: SchedulingStore) {
  onTestFinished(() => store.close?.());
  return store;
}

export async function valueOf(store: SchedulingStore, key: string) {
  return (await store.read([key])).values[0];
}

export function startChild(file: string, args: unknown[]) {
  const child = fork(new URL(file, import.meta.url), args.map(String), {
    execArgv: ['--import', 'tsx', '--no-warnings'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}

export function describeContract(title: string, createStore: () => SchedulingStore) {
  describe(`${title} keeps the contract`, () => {
    for (const { name, run } of storeContract(createStore)) it.concurrent(name, run);

    it('and applies the changes of one key in the order of the calls', async () => {
      const store = closedAfterTest(createStore());
      const key = randomUUID();
      const changes = Array.from({ length: 20 }, (_, n) => [
        store.write(key, `written ${n}`, MINUTE),
        store.swap(key, `written ${n}`, `swapped ${n}`, MINUTE),
      ]);

      const results = await Promise.all(changes.flat());

      expect(results.filter((result) => result?.swapped)).toHaveLength(20);
      expect(await valueOf(store, key)).toBe('swapped 19');
    });

    it('and has an index, if its backend can, that keeps the order of the calls too', async () => {
      const { name, index } = closedAfterTest(createStore());
      expect(index === undefined).toBe(WITHOUT_INDEX.includes(name));
      if (index === undefined) return;
      const collection = randomUUID();
      const values = Array.from({ length: 20 }, (_, n) => (n % 3 ? `${n}` : undefined));

      const swaps = values.map((value, n) =>
        index.swap(collection, 'id', values[n - 1], value ? { value, score: n } : undefined),
      );
      const read = index.read(collection, ['id']);

      expect((await Promise.all(swaps)).filter(({ swapped }) => !swapped)).toEqual([]);
      expect((await read).values).toEqual(['19']);
    });
  });
}

interface Server {
  port: number;
  kill(): Promise<void>;
  restart(): Promise<void>;
}

/** What every store on a network owes its users when the network or the server fails. */
export function describeOutages(name: StoreName, server: () => Server) {
  async function proxied() {
    const proxy = await startProxy(server().port);
    onTestFinished(proxy.stop);
    return proxy;
  }

  describe(`${name} in an outage`, () => {
    it('says why it fails, replays nothing, and recovers by itself', async () => {
      const store = closedAfterTest(openStore[name](server().port));
      const key = randomUUID();
      await store.write('warm', 'up', MINUTE);

      await server().kill();
      await eventually(() => expect(store.read([])).rejects.toThrow(/ECONNREFUSED/));
      const writes = Array.from({ length: 200 }, (_, n) =>
        store.write(key + (n % 150), 'x', MINUTE),
      );
      const outcomes = await Promise.allSettled(writes);
      await server().restart();

      expect(outcomes.filter(({ status }) => status === 'fulfilled')).toEqual([]);
      expect(await store.swap(key + 0, undefined, 'new', MINUTE)).toMatchObject({ swapped: true });
    });

    it('gives up on a connection that went silent, and opens another', async () => {
      const proxy = await proxied();
      const store = closedAfterTest(openStore[name](proxy.port));
      const key = randomUUID();
      await closedAfterTest(openStore[name](server().port)).write(key, 'before', MINUTE);
      await store.read([key]);

      proxy.silence();

      await expect(store.read([key])).rejects.toThrow(/did not answer/);
      expect(await eventually(() => valueOf(store, key))).toBe('before');
    });

    it('never calls a swap failed when only its reply was lost', async () => {
      const proxy = await proxied();
      const store = closedAfterTest(openStore[name](proxy.port));
      const key = randomUUID();
      await closedAfterTest(openStore[name](server().port)).write(key, 'old', MINUTE);
      await store.read([key]);

      proxy.loseReplyTo('unanswered');
      const outcome = await store.swap(key, 'old', 'unanswered', MINUTE).catch(() => 'unknown');

      expect(await eventually(() => valueOf(store, key))).toBe('unanswered');
      expect(outcome).toBeOneOf(['unknown', expect.objectContaining({ swapped: true })]);
    });

    if (!WITHOUT_INDEX.includes(name)) {
      it('never sends a swap of its index twice', async () => {
        const proxy = await proxied();
        const index = closedAfterTest(openStore[name](proxy.port)).index!;
        const collection = randomUUID();
        await index.swap(collection, 'id', undefined, { value: 'old', score: 1 });

        proxy.loseReplyTo('unanswered');
        const swap = index.swap(collection, 'id', 'old', { value: 'unanswered', score: 2 });

        await expect(swap).rejects.toThrow();
        const { entries } = await eventually(() => index.list(collection, { limit: 2 }));
        expect(entries).toEqual([{ id: 'id', value: 'unanswered', score: 2 }]);
      });
    }

    it.each([
      ['close', 'while the server is frozen'],
      ['unref', 'and a later call'],
    ])('lets the process exit after %s() %s', async (ending) => {
      const proxy = await proxied();
      const child = startChild('./replica.ts', [name, proxy.port, ending]);
      await once(child, 'message');

      if (ending === 'close') proxy.freeze();
      child.send('end');

      expect(await once(child, 'exit')).toEqual([0, null]);
    });

    it("tells the server's time when this process's clock is a day ahead", async () => {
      const honest = closedAfterTest(openStore[name](server().port));
      const key = randomUUID();
      await honest.write(key, 'held', MINUTE);
      const { now } = await honest.read([]);
      const dayAhead = Date.now() + 24 * 60 * MINUTE;
      const wrongClock = vi.spyOn(Date, 'now').mockReturnValue(dayAhead);
      onTestFinished(() => wrongClock.mockRestore());

      const skewed = closedAfterTest(openStore[name](server().port));
      const result = await skewed.swap(key, undefined, 'stolen', MINUTE);

      expect(result).toMatchObject({ swapped: false, current: 'held' });
      expect(Math.abs(result.now - now)).toBeLessThan(MINUTE);
    });
  });
}
