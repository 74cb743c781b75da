import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { StoreSession } from '../../lib/coordination/store-session.js';
import { memoryStore } from '../../lib/index.js';
import { Intake } from '../../lib/jobs/lines/intake.js';
import { jobIdOf } from '../../lib/jobs/lines/tickets.js';
import { systemClock } from '../../lib/support/clock.js';

/**
 * An intake on a queue whose jobs the test moves between any two of its reads, which a real server
 * does too seldom to test.
 */
function setup({ server, lists, afterRead }) {
  const jobs = new Map();
  const joined = [];
  const reads = [];
  const line = { join: async (entries) => void joined.push(...entries.map(jobIdOf)) };
  const queue = {
    name: 'q',
    qualifiedName: server === 'Redis' ? 'bull:q' : 'q',
    getJob: async (id) => jobs.get(id),
    getJobCountByTypes: async () => 0,
    async getRanges([state], start, end) {
      reads.push(state);
      const ids = (lists[state] ?? []).slice(start, end === -1 ? undefined : end + 1);
      afterRead?.(reads.length, { lists, jobs });
      return ids;
    },
  };
  const session = new StoreSession(memoryStore(), systemClock, console);
  const intake = new Intake({
    queue,
    runtime: { backend: () => ({ session }), workload: { isStopping: true } },
    needsOf: () => ({ isOrdered: true }),
    lineOf: () => line,
  });
  function add(id, { timestamp = jobs.size + 1, opts = { scheduling: { v: 1 } } } = {}) {
    const job = { id, timestamp, opts, attemptsStarted: 0, attemptsMade: 0, stalledCounter: 0 };
    return jobs.set(id, job).get(id);
  }
  return { add, joined, reads, look: () => intake.look(), enter: (job) => intake.enter(job, line) };
}

describe.each([
  ['Redis', 'found stalled', 1],
  ['Redis', 'put back', 0],
  ['Postgres', 'found stalled', 1],
  ['Postgres', 'put back', 0],
])('on %s, an earlier job that is %s', (server, _, stalledCounter) => {
  it.each([1, 2, 3])('after read %i is not missed', async (moment) => {
    const { add, enter, joined } = setup({
      server,
      lists: { active: ['first', 'second'], waiting: [] },
      afterRead(read, { lists, jobs }) {
        if (read !== moment) return;
        Object.assign(jobs.get('first'), { attemptsStarted: 1, stalledCounter });
        Object.assign(lists, { active: ['second'], waiting: ['first'] });
      },
    });
    add('first');

    await enter(add('second'));

    expect(joined).toEqual(['first', 'second']);
  });
});

it.each([
  ['put back', 200, 0],
  ['found stalled', 2000, 1],
])(
  'misses no earlier job behind many later ones that were %s',
  async (_, count, stalledCounter) => {
    const later = Array.from({ length: count }, (_, n) => String(3 + n));
    const { add, enter, joined } = setup({ server: 'Redis', lists: { waiting: [...later, '1'] } });
    const own = add('2');
    for (const id of ['1', ...later]) {
      Object.assign(add(id), { attemptsStarted: 1, stalledCounter });
    }

    await enter(own);

    expect(joined).toEqual(['1', '2']);
  },
);

it("lets no job of a dead worker pass a stalled one, whatever this worker's own job is", async () => {
  const lists = { active: ['1', '4'], waiting: [] };
  const { add, enter, joined } = setup({ server: 'Redis', lists });
  const [first, second, stalled] = ['1', '2', '3', '4'].map((id) => add(id));
  await enter(first);
  await sleep(300);

  Object.assign(stalled, { attemptsStarted: 1, stalledCounter: 1 });
  Object.assign(lists, { active: ['2', '4'], waiting: ['3'] });
  await enter(second);

  expect(joined).toEqual(['1', '2', '3', '4']);
});

it('goes by the times of adding for jobs that came back since they were last seen', async () => {
  const lists = { active: ['own', 'first', 'second'] };
  const { add, enter, look, joined } = setup({ server: 'Redis', lists });
  const [own, ...others] = lists.active.map((id) => Object.assign(add(id), { attemptsStarted: 1 }));
  await enter(own);
  await sleep(300);

  for (const job of others) job.attemptsStarted = 2;
  lists.active = ['second', 'first'];
  await look();

  expect(joined).toEqual(['own', 'first', 'second']);
});

it('misses no job that was started and put back between two looks', async () => {
  const lists = { active: [], waiting: ['first'] };
  const { add, enter, look, joined } = setup({ server: 'Redis', lists });
  const first = add('first');
  await look();

  first.attemptsStarted = 1;
  await enter(add('second'));

  expect(joined).toEqual(['first', 'second']);
});

it.each([
  ['numbers', '1', '2'],
  ['ids of their own', 'first', 'second'],
])('lets no job pass one that Postgres is still handing out, with %s', async (_, first, second) => {
  const { add, look, joined } = setup({
    server: 'Postgres',
    lists: { active: [second], waiting: [first] },
    afterRead(read, { lists }) {
      if (read === 3) Object.assign(lists, { active: [first, second], waiting: [] });
    },
  });
  add(first);
  add(second);

  await look();

  expect(joined).toEqual([first, second]);
});

it('looks for passed-over jobs anew in a queue that counts from 1 again', async () => {
  const lists = { delayed: [] };
  const { add, enter, look, joined } = setup({ server: 'Redis', lists });
  const plain = (id, timestamp) => add(id, { timestamp, opts: {} });
  await enter(plain('900', 0));
  await look();

  plain('1', 60_000);
  await enter(plain('2', 60_001));

  expect(joined).toEqual(['900', '1', '2']);
});

it('lists the waiting jobs once for a long gap in the numbers, and not again', async () => {
  const { add, enter, joined, reads } = setup({ server: 'Redis', lists: { delayed: ['7'] } });
  const plain = (id) => add(id, { opts: {} });
  plain('7');

  await enter(plain('5000'));
  await enter(plain('5002'));

  expect(joined).toEqual(['7', '5000', '5002']);
  expect(reads.filter((state) => state === 'delayed')).toHaveLength(1);
});
