import { describe, expect, it } from 'vitest';
import { check, CHECKS, FLEET_CHECKS, SIMULATION_CHECKS } from './checker/index.js';

const workload = {
  tasks: [{ name: 'task', periodMs: 100, maxResumes: 1 }],
  locks: [],
  concurrency: 1,
};

const start = (run, at, details = {}) => ({ type: 'start', key: 'lock', run, at, ...details });
const look = (run, at, signal?) => ({ type: 'look', run, at, signal });
const end = (run, at, signal?) => ({ type: 'end', run, at, signal });

/** A run of the task for `scheduledAt`, from start to end. */
function ran(scheduledAt, { at = scheduledAt, ...details } = {}) {
  const run = `run-${at}`;
  return [start(run, at, { key: 'task', scheduledAt, token: at, ...details }), end(run, at + 1)];
}

/** One start of the resumable run for 200, which saves a checkpoint and ends with `signal`. */
function resumable(
  resumed,
  { signal = undefined as string | undefined, checkpoint = resumed } = {},
) {
  const [first, last] = ran(200, { at: 200 + 10 * resumed, resumed, checkpoint });
  const saved = { type: 'checkpoint', run: first.run, value: resumed + 1, at: first.at };
  return [first, saved, { ...last, signal }];
}

const cutShort = (resumed) => resumable(resumed, { signal: 'LOCK_LOST' });
const handedOver = (resumed) => resumable(resumed, { signal: 'SHUTTING_DOWN' });
const backfill = { type: 'backfill', key: 'task', from: -200, to: -100, step: 'accepted', at: 1 };

function report(what, from, to = from, count = (to - from) / 100 + 1) {
  return { type: 'report', source: 'history', key: 'task', what, from, to, count, at: to };
}

/** A call of `add()`, which resolves unless `outcome` is null. */
function added(job, payload, at, { outcome = 'queued', until = at + 1, ...details } = {}) {
  const call = { type: 'dispatch', job, id: '1', payload, at, ...details };
  return outcome ? [call, { type: 'dispatched', payload, outcome, at: until }] : [call];
}

function processed(job, payload, at) {
  return [start(`job-${at}`, at, { key: `${job}/1`, payload }), end(`job-${at}`, at + 1)];
}

/** A version of a stored schedule, set at `at`: a timer for an instant, a period, or a delete. */
function edited(version, at, when = undefined) {
  const times = when?.periodMs ? when : { at: when };
  const edit = { type: 'edit', key: 'timer', version, times, at, storeTime: at };
  return [
    { ...edit, step: 'asked' },
    { ...edit, step: 'done' },
  ];
}

function fired(version, scheduledAt, at) {
  const details = { key: 'timer', token: at * 1000, stored: { version, scheduledAt, resumed: 0 } };
  return [start(`timer-${at}`, at, details), end(`timer-${at}`, at + 1)];
}

const PERIOD = { periodMs: 20, startAt: 0 };
const storedReport = (what, at) => ({ ...report(what, at), key: 'timer' });
/** A replica that has been well since long before. */
const booted = { type: 'boot', role: 'scheduler', environment: 'production', pid: 1, at: -9000 };

const probed = [added('unique', 'probe', 90, { isProbe: true }), processed('unique', 'probe', 95)];

/** The checks that fail once `entries` are added to a history in which all is well. */
function failures(entries) {
  const history = [{ type: 'healed', at: 0 }, ran(100), ...entries].flat();
  history.sort((a, b) => a.at - b.at);
  const { violations } = check(history, workload, CHECKS);
  return Object.keys(violations).filter((name) => violations[name].length > 0);
}

const WRONG = {
  'no occurrence started twice': {
    'a second start': [ran(100, { at: 150 })],
    'a second backfilled run': [
      backfill,
      [-200, -100, -100].flatMap((instant, turn) => ran(instant, { at: 110 + 10 * turn })),
    ],
  },
  'no occurrence started early': { 'a start before its instant': [ran(200, { lateMs: -1 })] },
  'no occurrence vanished unreported': {
    'a hole': [ran(300)],
    'a hole beside a report': [report('missed', 200), ran(400)],
    'a skip that settles nothing': [report('already-claimed', 200), ran(300)],
    'a folded row that counts too few': [report('overlap', 200, 400, 2), ran(500)],
  },
  'every killed run was reported': { 'a run with no end': [ran(200)[0]] },
  'no report was false': { 'a run that was called missed': [report('missed', 100)] },
  'no overlap without a lost lease and a signal': {
    'an older run that was never signalled': [start('a', 1), start('b', 2), end('a', 3)],
    'a late signal': [start('a', 1), start('b', 2), look('a', 3), end('a', 4, 'LOCK_LOST')],
    'an overlap long after a loss of data': [
      { type: 'data-lost', at: -1000 },
      start('a', 1),
      start('b', 2),
      end('a', 3),
    ],
    'another signal': [start('a', 1), start('b', 2), end('a', 3, 'SHUTTING_DOWN')],
    'an older run that was killed later': [start('a', 1), start('b', 2), look('a', 3)],
  },
  'fencing tokens rose': {
    'a lower token': [ran(200, { token: 99 })],
    'the same token': [ran(200, { token: 100 })],
  },
  'no unique claim is stuck': {
    'a refused probe': [added('unique', 'probe', 1, { outcome: 'duplicate', isProbe: true })],
    'no probe': [added('unique', 'a', 1), processed('unique', 'a', 5)],
  },
  'no unique job was queued twice': {
    'two waiting jobs': [
      ...[added('unique', 'a', 1), added('unique', 'b', 3), ...probed],
      ...[processed('unique', 'a', 5), processed('unique', 'b', 7)],
    ],
  },
  'no last debounced payload was lost': {
    'no run': [added('debounced', 'a', 1)],
    'a run that was killed': [added('debounced', 'a', 1), processed('debounced', 'a', 5)[0]],
    'only an older payload': [
      ...[added('debounced', 'a', 1), added('debounced', 'b', 3)],
      processed('debounced', 'a', 5),
    ],
  },
  'no debounced payload ran after a newer one': {
    'the wrong order': [
      ...[added('debounced', 'a', 1), added('debounced', 'b', 3)],
      ...[processed('debounced', 'b', 5), processed('debounced', 'a', 7)],
    ],
  },
  'no queued job was lost': { 'a job that never ran': [added('exclusive', 'a', 1)] },
  'no job is stranded': { 'a job left over': [{ type: 'left-in-queue', jobs: ['a'], at: 1 }] },
  'ordered jobs ran in order': {
    'a list that was shuffled': [
      added('ordered', 'a', 1),
      added('ordered', 'b', 1, { follows: 'a' }),
      processed('ordered', 'b', 5),
      processed('ordered', 'a', 7),
    ],
    'a job that was passed': [
      added('ordered', 'a', 1),
      added('ordered', 'b', 3),
      processed('ordered', 'b', 5),
      processed('ordered', 'a', 7),
    ],
  },
  'no more ran at once than a limit allows': {
    'a third at once': [1, 2, 3].map((at) => [
      start(at, at, { key: 'limited', mayOverlap: true }),
      end(at, 9),
    ]),
  },
  'no more started than a rate allows': {
    'a fourth in a second': [1, 2, 3, 999].map((at) =>
      start(at, at, { key: 'rated', mayOverlap: true }),
    ),
  },
  'no checkpoint went backwards': {
    'a resumption from the start': [cutShort(0), resumable(1, { checkpoint: 0 })],
  },
  'every resumable run finished or was given up': {
    'a run that was overtaken': [cutShort(0), ran(300)],
    'a run that failed with a resumption left': [cutShort(0), report('failed', 200), ran(300)],
    'a run that was only called abandoned': [cutShort(0), report('abandoned', 200), ran(300)],
  },
  'no run was resumed too often or needlessly': {
    'one resumption too many': [cutShort(0), cutShort(1), resumable(2)],
  },
  'every backfilled occurrence started': { 'a hole': [backfill, ran(-100, { at: 110 })] },
  'backfills ran oldest first': {
    'the wrong order': [backfill, ran(-100, { at: 110 }), ran(-200, { at: 120 })],
  },
  'no process ran more than its cap': {
    'a run too many': [ran(200), start('a', 200, { scheduledAt: 200 })],
  },
  'no stored schedule ran an older version': {
    'a run after a delete': [edited(1, 1, 50), edited(2, 20), fired(1, 50, 50)],
    'an instant from before the edit': [edited(1, 50, PERIOD), fired(1, 40, 51)],
    'an instant of the version before': [
      edited(1, 1, 50),
      edited(2, 2, 60),
      fired(2, 50, 50),
      fired(2, 60, 60),
    ],
  },
  'no stored occurrence started twice or early': {
    'a second start': [edited(1, 1, 50), fired(1, 50, 50), fired(1, 50, 60)],
    'a start before its instant': [edited(1, 1, 50), fired(1, 50, 30)],
  },
  'no edit caused a miss for an earlier time': {
    'a miss from before the edit': [
      edited(1, 50, PERIOD),
      storedReport('missed', 40),
      fired(1, 60, 60),
    ],
  },
  'no stored occurrence vanished unreported': {
    'a hole': [booted, edited(1, 1, PERIOD), fired(1, 20, 20), fired(1, 60, 60)],
  },
  'no stored schedule or timer was lost': { 'a timer that never ran': [edited(1, 1, 50)] },
  'no process crashed': { 'an exit': [{ type: 'crash', log: 'app.log', at: 1 }] },
};

const RIGHT = {
  'a run that shutdowns passed on beyond its max': [
    handedOver(0),
    handedOver(1),
    resumable(2),
    ran(300),
  ],
  'a hole in a stored schedule that was reported': [
    booted,
    edited(1, 1, PERIOD),
    fired(1, 20, 20),
    storedReport('overlap', 40),
    fired(1, 60, 60),
  ],
  'an occurrence that was due before an edit, and after it too': [
    edited(1, 1, PERIOD),
    edited(2, 45, PERIOD),
    fired(2, 40, 46),
  ],
  'a lock that was taken again after a loss of data': [
    start('a', 1),
    { type: 'data-lost', at: 2 },
    start('b', 3),
    look('a', 4),
    end('a', 5, 'LOCK_LOST'),
  ],
  'a run that was resumed': [cutShort(0), resumable(1), ran(300)],
  'a run that was given up': [cutShort(0), cutShort(1), report('given-up', 200), ran(300)],
  'a backfill beside the schedule': [backfill, ran(-200, { at: 90 }), ran(-100, { at: 110 })],
  'a timer that was moved': [edited(1, 1, 50), edited(2, 20, 60), fired(2, 60, 60)],
  'reported holes': [report('missed', 200, 300), report('abandoned', 400), ran(500)],
  'a folded row': [report('overlap', 200, 400, 2), report('missed', 300), ran(500)],
  'a killed run that was reported': [ran(200)[0], report('abandoned', 200)],
  'an overlap after a lost lease': [start('a', 1), start('b', 2), end('a', 3, 'LOCK_LOST')],
  'a run after a killed one': [start('a', 1), look('a', 2), start('b', 3)],
  'a stale token on a run that knew it': [
    ...[start('a', 1, { token: 2 }), end('a', 2)],
    start('b', 3, { token: 1, signal: 'LOCK_LOST' }),
  ],
  'either of two racing payloads': [
    ...[added('debounced', 'a', 1, { until: 4 }), added('debounced', 'b', 2)],
    processed('debounced', 'a', 5),
  ],
  'a lost payload whose dispatch failed': [added('debounced', 'a', 1, { outcome: null })],
  'a claim that ended with its job': [
    added('unique', 'a', 1),
    processed('unique', 'a', 5),
    ...probed,
  ],
};

describe.each(Object.keys(CHECKS).filter((name) => name !== 'no lock is stuck'))('%s', (name) => {
  it.each(Object.entries(WRONG[name]))('fails on %s', (_story, entries) => {
    expect(failures(entries)).toEqual([name]);
  });
});

it('finds a task or a lock that did not run after the last fault', () => {
  const history = [...ran(100), { type: 'healed', at: 200 }];

  const verdict = check(history, { ...workload, locks: ['lock'] }, CHECKS);

  expect(verdict.violations['no lock is stuck']).toHaveLength(2);
  expect(verdict.isRecovering).toBe(true);
});

it.each(Object.entries(RIGHT))('accepts %s', (_story, entries) => {
  expect(failures(entries)).toEqual([]);
});

describe('what trouble excuses', () => {
  const plan = { tasks: [{ name: 'task', periodMs: 10_000, mayOverlap: true }], locks: [] };
  const trouble = (of, at, lastsMs, details = {}) => ({
    type: 'trouble',
    of,
    at,
    lastsMs,
    ...details,
  });

  /** What a check finds in the history of two replicas, in which only the run for 10,000 is absent. */
  function findings(name, entries) {
    const runs = [0, 20_000].flatMap((at) => ran(at, { pid: 1, mayOverlap: true }));
    const history = [booted, { ...booted, pid: 2 }, ...runs, ...entries];
    const inOrder = history.sort((a, b) => a.at - b.at);
    return check(inOrder, plan, { ...FLEET_CHECKS, ...SIMULATION_CHECKS }).violations[name];
  }

  const unstarted = (...entries) => findings('an occurrence that could have run did run', entries);

  it('is a run that may overlap only if the replica in trouble had begun to start it', () => {
    const cutOff = trouble(2, 10_050, 1000);
    const wrote = (type, at) => ({ type, key: 'task', pid: 2, at });

    expect(unstarted(cutOff, wrote('written', 10_010))).toEqual([]);
    expect(unstarted(cutOff)).toHaveLength(1);
    expect(unstarted(trouble(2, 4000, 7000), wrote('unanswered', 5000))).toHaveLength(1);
  });

  it('is longer after lost calls than after a stall', () => {
    const later = trouble('all', 11_500, 8000);

    expect(unstarted(trouble('all', 4000, 1000), later)).toEqual([]);
    expect(unstarted(trouble('all', 4000, 1000, { losesNoCall: true }), later)).toHaveLength(1);
  });

  it('is half the span of a rate', () => {
    const tooMany = (lastAt) =>
      findings('a process in trouble kept to a rate', [
        trouble(2, 0, 5000),
        ...[1000, 1001, 1002, lastAt].map((at) =>
          start(at, at, { key: 'rated', pid: 2, mayOverlap: true }),
        ),
      ]);

    expect(tooMany(1499)).toHaveLength(1);
    expect(tooMany(1500)).toEqual([]);
  });
});
