import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { openLines } from '../../../lib/jobs/lines/open-lines.js';
import { range } from '../support/measures.js';

const HOUR = 3_600_000;
const FIRST_SIZES = { 'order:a': 1, 'order:b': 1, 'one:x': 1, 'two:y': 2, 'three:z': 3 };
const NAMES = Object.keys(FIRST_SIZES);
const SHAPES = [[], [0], [0], [1], [2], [3], [0, 3], [1, 3, 4], [2, 3], [2, 3, 4], [3, 4]];

const isOrder = (name) => name.startsWith('order');

/** Says which jobs may start. It knows nothing of how the scripts keep their lines. */
class Model {
  /** The unfinished ones, in the order of adding. */
  jobs = [];
  shut = new Set();

  in(...states) {
    return this.jobs.filter(({ state }) => states.includes(state));
  }

  end(job) {
    this.jobs.splice(this.jobs.indexOf(job), 1);
  }

  mayStart(job) {
    const admits = (name) => {
      const inLine = this.jobs.filter(({ lines }) => lines.includes(name));
      if (this.shut.has(`paused ${name}`) || this.shut.has(`closed ${name}`)) return false;
      if (isOrder(name)) return inLine[0] === job;
      return inLine.filter(({ state }) => state === 'running').length < FIRST_SIZES[name];
    };
    return job.state === 'queued' && job.lines.every(admits);
  }
}

/** A real queue and its lines, which each step changes together with the model. */
async function openWorld(backend) {
  const [name, options] = [`model-${randomUUID()}`, { connection: backend.connection }];
  const queue = new backend.Queue(name, options);
  const worker = new backend.Worker(name, null, { ...options, lockDuration: HOUR });
  const store = openLines(worker);
  const model = new Model();
  const fences = [];
  let hasMore = false;
  store.serve({
    terms: () => ({ clock: 1, signature: 'model', names: undefined }),
    finishing: (args) => model.jobs.find(({ id }) => args.includes(worker.toKey(id))),
    hear(news) {
      hasMore ||= news.hasMore;
      fences.push(...(news.grants ?? []).map(({ fence }) => Number(fence)));
      for (const { id, timestamp, data } of news.unknown ?? []) {
        store.send('label', { id, timestamp, label: JSON.parse(data).label });
      }
    },
  });
  const review = ({ id, timestamp, label }, isRemoved = false) =>
    store.run('review', { id, timestamp, label, isRemoved });
  const sweep = () => store.run('sweep', { policies: '[]', restMs: 0 });

  async function fetchOne() {
    const token = randomUUID();
    const taken = await worker.getNextJob(token, { block: false });
    if (!taken) return false;
    const job = model.jobs.find(({ id }) => id === taken.id);
    expect(model.mayStart(job), `job ${taken.id} may start`).toBe(true);
    // The model's jobs go into requests, which are JSON.
    Object.defineProperty(job, 'taken', { value: taken, configurable: true });
    return Object.assign(job, { state: 'running', token });
  }

  const on = (states, act) => async (pick) => {
    const candidates = model.in(...states);
    if (candidates.length > 0) await act(candidates[pick % candidates.length], pick);
  };
  const toggle = (how, act) => (pick) => {
    const line = NAMES[pick % NAMES.length];
    const isShut = !model.shut.delete(`${how} ${line}`) && !!model.shut.add(`${how} ${line}`);
    return act(line, isShut);
  };

  const steps = {
    async add(pick) {
      for (const n of range(1 + (pick % 4))) {
        const lines = SHAPES[((pick >> 2) + (n >> 1)) % SHAPES.length].map((at) => NAMES[at]);
        const items = lines.map((it) => `${isOrder(it) ? 'o0' : `n${FIRST_SIZES[it]}`}:${it}`);
        const label = ['model', ...items].join(' ');
        const priority = lines.some(isOrder) ? 0 : (pick + n) % 3;
        const stamp = pick % 5 === 0 ? {} : { scheduling: { v: 1, lines: label } };
        const opts = { priority, removeOnComplete: n === 0, ...stamp };
        const { id, timestamp } = await queue.add('job', { label }, opts);
        model.jobs.push({ id, timestamp: String(timestamp), label, lines, state: 'queued' });
      }
    },
    fetch: (pick) => Promise.all(range(1 + (pick % 3)).map(fetchOne)),
    /** After a sweep, the lines hold back no job that could start. */
    async fill() {
      await sweep();
      do hasMore = false;
      while ((await fetchOne()) || hasMore);
      expect(model.jobs.filter((job) => model.mayStart(job))).toEqual([]);
    },
    complete: on(['running'], async (job, pick) => {
      await job.taken.moveToCompleted('done', job.token, false);
      model.end(job);
      if (pick % 4 > 0) await review(job);
    }),
    backOff: on(['running'], async (job, pick) => {
      await job.taken.moveToDelayed(Date.now() + HOUR, job.token);
      job.state = 'delayed';
      if (pick % 4 > 0) await review(job);
    }),
    putBack: on(['running'], async (job, pick) => {
      await store.run('putBack', { id: job.id, token: job.token, isLast: pick % 2 === 0 });
      job.state = 'queued';
    }),
    remove: on(['queued', 'delayed'], async (job, pick) => {
      await queue.remove(job.id);
      model.end(job);
      if (pick % 2 > 0) await review(job, true);
    }),
    async promoteAll() {
      await queue.promoteJobs();
      for (const job of model.in('delayed')) job.state = 'queued';
    },
    pause: toggle('paused', (name, isPaused) => store.run('pause', { name, isPaused })),
    close: toggle('closed', (name, isShut) =>
      store.run('set', { name, ...(isShut && { closed: 'rate', opensAt: HOUR }) }),
    ),
  };

  /** Opens every line and runs every job, which must leave nothing behind. */
  async function drain() {
    for (const entry of [...model.shut]) {
      const [how, line] = entry.split(' ');
      await steps[how === 'paused' ? 'pause' : 'close'](NAMES.indexOf(line));
    }
    if (model.in('delayed').length > 0) await steps.promoteAll();
    while (model.jobs.length > 0) {
      await steps.fill();
      expect(model.in('running')).not.toEqual([]);
      while (model.in('running').length > 0) await steps.complete(1);
    }
    await steps.fill();
    expect(await store.run('summary', {})).toMatchObject({ waiting: 0 });
    expect(await store.run('list', { offset: 0, limit: 10 })).toEqual({});
    for (const name of NAMES) expect((await store.run('read', { name })).holders).toBeUndefined();
    expect(fences).toEqual([...new Set(fences)].sort());
  }

  return { steps, drain, close: () => Promise.all([worker.close(), queue.close()]) };
}

const WEIGHTS = { add: 5, fetch: 4, fill: 3, complete: 6, backOff: 1, putBack: 2, remove: 2 };
const KINDS = [
  ...Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array(weight).fill(kind)),
  ...['promoteAll', 'pause', 'close'],
];

/** A woken job meets a paused line, and leaves its other place to the jobs behind it. */
const FOUND = [
  ['add', 957],
  ['remove', 0],
  ['fetch', 0],
  ['putBack', 0],
  ['pause', 733],
  ['add', 809],
  ['fill', 0],
];

export function lineModel(backend, numRuns = 10) {
  it('starts the jobs that the model of a line allows, and no other', async () => {
    const step = fc.tuple(fc.constantFrom(...KINDS), fc.noBias(fc.nat(999)));
    const property = fc.asyncProperty(
      fc.array(step, { maxLength: 60, size: 'max' }),
      async (plan) => {
        const world = await openWorld(backend);
        try {
          for (const [kind, pick] of plan) await world.steps[kind](pick);
          await world.drain();
        } finally {
          await world.close();
        }
      },
    );

    await fc.assert(property, { seed: 21, numRuns, endOnFailure: true, examples: [[FOUND]] });
  });
}
