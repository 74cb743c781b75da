import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import * as library from '../../lib/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { groupBy } from '../faults/checker/runs.js';
import { eventually } from '../support/eventually.js';
import { DATABASES } from './databases.js';
import { fixture, RELEASES } from './fixtures.js';
import { bootJobs } from './jobs-app.js';
import type { Release } from './tasks-app.js';

const STORES = { redis: redisStore, postgres: postgresStore };
const UNIQUE = ['unique', 'unique-via', 'unique-until-processing'];
const MOST_AT_ONCE = { ordered: 1, exclusive: 1, limited: 2 };

const keyOf = ({ name, id }) => `${name}/${id}`;

/** The steps of each name and id. Only ordered jobs have an order to keep. */
function stepsOf(jobs) {
  const inOrder = (all) =>
    all[0].name === 'ordered' ? all : all.toSorted((a, b) => a.step - b.step);
  return Object.fromEntries(
    [...groupBy(jobs, keyOf)].map(([key, all]) => [key, inOrder(all).map(({ step }) => step)]),
  );
}

describe.each(['redis', 'postgres'] as const)('on %s', (database) => {
  const { start, empty, restore, extension } = DATABASES[database];
  let server;
  beforeAll(async () => void (server = await start()));
  afterAll(() => server.stop());

  async function upgradeFrom(release: Release) {
    const backend = await empty(server);
    await restore(backend.url, fixture(release, `jobs.${database}.${extension}`));
    const [started, overLimit] = [[], []];
    const running = new Map<string, number>();
    async function handle({ name, data }) {
      const key = keyOf({ name, ...data });
      started.push({ name, ...data });
      running.set(key, (running.get(key) ?? 0) + 1);
      if (running.get(key) > MOST_AT_ONCE[name]) overLimit.push(key);
      await new Promise((end) => setTimeout(end, 5));
      running.set(key, running.get(key) - 1);
    }
    const side = STORES[database](backend.url);
    const booted = await bootJobs({ library, release, backend, side, handle, startsPerHour: 100 });
    onTestFinished(() => booted.app.close());
    return { ...booted, started, overLimit };
  }

  it.each(RELEASES)(
    'runs each job that %s left, once, in its order and within its limit',
    { timeout: 120_000 },
    async (release) => {
      const { queue, worker, started, overLimit, errors } = await upgradeFrom(release);
      const left = JSON.parse(fixture(release, `jobs.${database}.unfinished.json`));
      const addUnique = () =>
        Promise.all(
          UNIQUE.map((name) => queue.add(name, { id: 'Größe/7' }).then(library.dispatchOutcome)),
        );
      expect(await addUnique()).toEqual(UNIQUE.map(() => 'duplicate'));

      void worker.run();
      await eventually(async () => {
        expect(started.length).toBeGreaterThanOrEqual(left.length);
        expect(await queue.getJobCountByTypes('waiting', 'prioritized', 'delayed', 'active')).toBe(
          0,
        );
      });

      expect(stepsOf(started)).toEqual(stepsOf(left.toSorted((a, b) => a.step - b.step)));
      expect(stepsOf(started)).toMatchObject({
        'debounced/Größe/7': [3],
        'debounced-via/Größe/7': [3],
      });
      expect([overLimit, errors]).toEqual([[], []]);
      expect(await addUnique()).toEqual(UNIQUE.map(() => 'queued'));
    },
  );
});
