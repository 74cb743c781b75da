import { Cluster } from 'ioredis';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { OnSchedule, StoredSchedules } from '../../lib/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot } from '../support/app.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedisCluster } from '../support/redis-cluster.js';
import { noTasks, serve, untilAborted } from './serve.js';

const PATIENTLY = { timeout: 30_000, interval: 100 };

const [postgres, [node]] = await Promise.all([startPostgres(), startRedisCluster()]);
afterAll(postgres.stop);

function clusterStore() {
  const client = new Cluster([node.connection], { lazyConnect: true });
  onTestFinished(() => client.disconnect());
  return redisStore(client);
}

const names = ({ rows }) => rows.map(({ name, id }) => name ?? id);

describe.each([
  ['Postgres', () => postgresStore(postgres.url)],
  ['Redis Cluster', clusterStore],
])('on %s, an API server with no tasks', (_store, openStore) => {
  const serveApi = (namespace) =>
    serve(noTasks, { store: openStore(), clock: undefined, enabled: false, namespace });
  const bootWorker = (namespace, tasks) =>
    boot(tasks, { store: openStore(), namespace, shutdownTimeout: '1s' });

  it('runs a task once for a request that reaches two servers, and shows why it failed', async () => {
    let calls = 0;
    const rates = async ({ write }) => {
      calls++;
      await write('\x1b[31mno rates\x1b[0m \0日本\n');
      throw new TypeError('fetch failed', { cause: new Error('connect ECONNREFUSED') });
    };
    const worker = await bootWorker('failing', (schedule) => {
      schedule.call('rates', rates).yearly().storeOutput();
      for (let index = 0; index < 60; index++) schedule.call(`fine-${index}`, () => {}).yearly();
    });
    const [one, other] = await Promise.all([serveApi('failing'), serveApi('failing')]);
    await expect.poll(async () => (await one.view('tasks')).matches, PATIENTLY).toBe(61);

    const request = { task: 'rates', key: 'a double click' };
    const [first, second] = await Promise.all([one.act('run', request), other.act('run', request)]);

    expect(second).toEqual(first);
    await expect
      .poll(async () => names(await other.view('tasks', { filter: 'failing' })), PATIENTLY)
      .toEqual(['rates']);
    const { history } = await one.view('task', { task: 'rates' });
    expect(history).toMatchObject([
      {
        status: 'failed',
        output: expect.stringMatching(/^no rates .*日本/),
        failure: { name: 'TypeError', causes: [{ message: 'connect ECONNREFUSED' }] },
      },
    ]);
    expect(history).toEqual(await worker.registry.history('rates'));
    expect(calls).toBe(1);
  });

  it('sees what a replica is running, and releases that run alone', async () => {
    const worker = await bootWorker('running', (schedule) =>
      schedule.call('export', untilAborted).yearly().allowOverlapping(),
    );
    const api = await serveApi('running');
    const running = async () =>
      (await api.view('replicas')).replicas.flatMap((replica) => replica.running);
    void worker.registry.run('export');
    void worker.registry.run('export');
    await expect.poll(running, PATIENTLY).toHaveLength(2);
    const [released, spared] = await running();

    const outcome = await api.act('release', { task: 'export', run: released.runId });

    expect(outcome).toMatchObject({ ok: true });
    expect(await running()).toEqual([spared]);
  });

  it('finds the failing stored schedule, and reads its history', async () => {
    class Trials {
      @OnSchedule('trial-ends')
      end({ id }) {
        throw new Error(`no card for ${id}`);
      }
    }
    const api = await serveApi('stored');
    const later = Array.from({ length: 60 }, (_, id) => ({ id, at: new Date('2099-01-01') }));
    await api.app
      .get(StoredSchedules)
      .setMany('trial-ends', [...later, { id: '100%_{x}', at: new Date() }]);
    await bootWorker('stored', [Trials]);
    const handler = 'trial-ends';

    await expect
      .poll(async () => (await api.view('handlers')).rows, PATIENTLY)
      .toMatchObject([{ name: handler, isScheduled: true, all: 61, failing: 1 }]);
    expect(names(await api.view('schedules', { handler, search: '100%' }))).toEqual(['100%_{x}']);
    await expect
      .poll(
        async () => (await api.view('schedule', { handler, id: '100%_{x}' })).history,
        PATIENTLY,
      )
      .toMatchObject([{ status: 'failed', error: 'no card for 100%_{x}' }]);
    expect(names(await api.view('schedules', { handler, filter: 'failing' }))).toEqual([
      '100%_{x}',
    ]);
  });

  it('shows only the runs of replicas whose filters disagree', async () => {
    for (const isLeader of [false, true]) {
      await bootWorker('filters', (schedule) =>
        schedule
          .call('pulse', () => {})
          .everyTwoSeconds()
          .when(() => isLeader),
      );
    }
    const { view } = await serveApi('filters');
    const history = async () => (await view('task', { task: 'pulse' })).history ?? [];
    const runsIn = (rows) => rows.filter(({ status }) => status === 'succeeded');
    await expect.poll(async () => runsIn(await history()).length, PATIENTLY).toBeGreaterThan(2);

    const rows = await history();
    const ran = runsIn(rows).map(({ scheduledAt }) => scheduledAt);
    const covers = ({ firstScheduledAt: from, scheduledAt: to }) =>
      ran.some((at) => from <= at && at <= to);
    expect(rows.filter(({ status }) => status === 'skipped').filter(covers)).toEqual([]);
  });
});
