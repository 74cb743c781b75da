import { describe, expect, it } from 'vitest';
import { DebounceFor, ShouldBeUnique } from '../../lib/index.js';
import { useRedis } from '../jobs/support/backends.js';
import { byId, drained, queueWith } from '../jobs/support/queue-app.js';
import { boot, createCluster } from '../support/app.js';
import { createFleet, nothing } from '../support/fleet.js';
import { unreliableStore } from '../support/unreliable-store.js';

const MARK = 'from a later release';

/** The value as a later release might have written it. */
function marked(text: string) {
  const value = JSON.parse(text);
  if (!Array.isArray(value)) return JSON.stringify({ ...value, added: MARK });
  const isTask = value[0] === 2;
  const fields = isTask && Array.isArray(value.at(-1)) ? [...value, {}] : value;
  if (isTask) return JSON.stringify(fields.with(-1, { ...fields.at(-1), added: MARK }));
  const [version, fence, holder, waiters = [], rank = null] = value;
  return JSON.stringify([version, fence, holder, waiters, rank, MARK]);
}

/** Adds a field to each record that is swapped in, and notes by kind what later swaps do with it. */
function laterRelease() {
  const [kept, dropped] = [new Set<string>(), new Set<string>()];
  const around = (store) => ({
    ...store,
    async swap(key, expected, next, ttlMs) {
      const reply = await store.swap(
        key,
        expected,
        next.includes(MARK) ? next : marked(next),
        ttlMs,
      );
      const outcome = next.includes(MARK) ? kept : dropped;
      if (reply.swapped && expected?.includes(MARK)) outcome.add(key.split(':')[2]);
      return reply;
    },
  });
  return { around, outcome: () => ({ kept: [...kept].sort(), dropped: [...dropped] }) };
}

describe('a field that this release does not know', () => {
  it('survives in the records of tasks, replicas and locks', async () => {
    const { join, advance, clock, link, replicas } = createFleet();
    const { around, outcome } = laterRelease();
    const options = () => ({ store: around(link()) });
    const tasks = (schedule) => {
      const slow = () => clock.sleep('10s');
      schedule.call('invoices', slow).everyMinute();
      schedule.call('sweep', slow).everyMinute().onEveryServer();
      schedule.call('sync', slow).everyMinute().allowOverlapping();
    };
    const [worker, other] = [await join(tasks, options()), await join(tasks, options())];
    const api = await join(nothing, options());

    await advance('2m');
    const asked = ['invoices', 'sync'].map((name) => api.registry.run(name));
    const turns = [worker, other, api].map(({ locks }) =>
      locks.run('ledger', () => clock.sleep('5s'), { wait: '1m' }),
    );
    await advance('20s');
    await Promise.all([...asked, ...turns]);
    for (const method of ['pause', 'resume', 'pauseAll', 'resumeAll']) {
      await api.registry[method]('invoices');
    }
    await other.close();

    expect(replicas.flatMap(({ errors }) => errors)).toEqual([]);
    expect(outcome()).toEqual({
      kept: [
        'line',
        'lock',
        'parallel',
        'replicas',
        'request',
        'requests',
        'server',
        'switches',
        'task',
      ],
      dropped: [],
    });
  });

  it('survives in the records of a debounced method', async () => {
    class Search {
      @DebounceFor('1s', { id: byId })
      async reindex(_product) {}
    }
    const cluster = createCluster();
    const { around, outcome } = laterRelease();
    const store = around(unreliableStore(cluster.clock).link());
    const { app } = await boot([Search], { cluster, store });

    for (let burst = 0; burst < 2; burst++) {
      for (let call = 0; call < 3; call++) void app.get(Search).reindex({ id: 7 });
      await cluster.advance('1m');
    }

    expect(outcome()).toEqual({
      kept: expect.arrayContaining(['call-burst', 'call-debounce', 'collapsed']),
      dropped: [],
    });
  });

  describe('in the records of a queue', () => {
    const backend = useRedis();

    it.each([
      ['unique', ShouldBeUnique({ id: byId, via: 'side' })],
      ['debounced', DebounceFor('10ms', { id: byId, via: 'side' })],
    ])('survives for a %s job', async (_policy, decorator) => {
      const { around, outcome } = laterRelease();
      const side = around(unreliableStore(undefined).link());
      const { queue } = await queueWith(backend, [decorator], { stores: { side } }).worker();

      for (let round = 0; round < 2; round++) {
        await queue.add('sync', { id: 7 });
        await drained(queue);
      }

      expect(outcome()).toEqual({
        kept: expect.arrayContaining(['claim', 'dispatch']),
        dropped: [],
      });
    });
  });
});
