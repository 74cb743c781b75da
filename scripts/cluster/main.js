// Runs three replicas of the sample on one Redis, kills two in mid-run, and counts the runs.
import { fork } from 'node:child_process';
import { EventEmitter, on, once } from 'node:events';
import { startRedis } from '../../test/support/redis-server.ts';
import { fail } from '../shared/run.js';
import { tally } from './tally.js';

const REPLICAS = 3;
const SLOW_TASK = 'stock-sync';
const BILLING = 'billing';
const FATAL_CUSTOMER = 4;
const TIME_LIMIT_MS = 150_000;

const reports = [];
const inbox = new EventEmitter();
const stopping = new AbortController();
const giveUp = (reason) => stopping.abort(new Error(reason));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => giveUp(`Got ${signal}.`));
setTimeout(() => giveUp('The replicas stopped running their tasks.'), TIME_LIMIT_MS).unref();

const redis = await startRedis();
console.log(`Starting ${REPLICAS} replicas on ${redis.url}.`);
const replicas = Array.from({ length: REPLICAS }, (_, index) => startReplica(index + 1));

await play().catch((error) => giveUp(error.message));
// Ctrl-C reaches Redis too, and a replica that has lost Redis is slow to close its queues.
const stopSignal = stopping.signal.aborted ? 'SIGKILL' : 'SIGTERM';
await Promise.all(replicas.map((replica) => replica.stop(stopSignal)));
await redis.stop();
if (stopping.signal.aborted) fail(stopping.signal.reason.message);

const counts = tally(reports);
console.table(counts);
if (Object.values(counts).some(({ duplicates, overlaps }) => duplicates + overlaps > 0)) {
  fail('A task ran twice for one occurrence, or beside itself.');
}
console.log('No occurrence ran twice, and no run overlapped another.');

async function play() {
  await waitFor(REPLICAS, ({ type }) => type === 'Ready');
  await interruptBilling();
  await killALockHolder();
}

/** A resumable run goes on elsewhere, from its checkpoint. */
async function interruptBilling() {
  const { replica } = await waitFor(1, ({ customer }) => customer === FATAL_CUSTOMER);
  console.log(`Killing replica ${replica} with SIGKILL in the middle of ${BILLING}.`);
  const killedAt = await kill(replica);

  const heir = await waitFor(1, ({ name, resumed }) => name === BILLING && resumed > 0);
  console.log(`Replica ${heir.replica} resumed ${BILLING} after ${(heir.at - killedAt) / 1000} s.`);
  await waitFor(1, ({ type, runId }) => type === 'TaskSucceeded' && runId === heir.runId);
  console.log(`Replica ${heir.replica} finished the ${BILLING} of ${heir.scheduledAt}.`);
}

/** Any other run is abandoned, and its lock passes to a later occurrence. */
async function killALockHolder() {
  const { replica } = await waitFor(2, isSlowRun);
  console.log(`Killing replica ${replica} with SIGKILL while it holds the lock on ${SLOW_TASK}.`);
  const killedAt = await kill(replica);

  const heir = await waitFor(1, isSlowRun);
  console.log(`Replica ${heir.replica} took over after ${(heir.at - killedAt) / 1000} s.`);
  await waitFor(1, isSlowRun);
}

async function kill(replica) {
  await replicas[replica - 1].stop('SIGKILL');
  const at = Date.now();
  reports.push({ type: 'Killed', replica, at });
  return at;
}

function isSlowRun({ type, name }) {
  return type === 'TaskStarted' && name === SLOW_TASK;
}

function show({ type, replica, name, scheduledAt, resumed, customer, key }) {
  if (type === 'TaskStarted') {
    console.log(`${scheduledAt}  replica ${replica} ${resumed ? 'resumes' : 'runs'} ${name}`);
  } else if (type === 'Charge') {
    console.log(`  replica ${replica} charges customer ${customer}, with the key ${key}`);
  }
}

/** Resolves to the `count`th matching report from now on. */
async function waitFor(count, matches) {
  for await (const [report] of on(inbox, 'report', { signal: stopping.signal })) {
    if (matches(report) && --count === 0) return report;
  }
}

function startReplica(replica) {
  const child = fork(new URL('replica.js', import.meta.url), {
    env: { ...process.env, REDIS_URL: redis.url },
    execArgv: [],
  });
  const closed = once(child, 'close');
  child.once('exit', () => child.killed || giveUp(`Replica ${replica} ended by itself.`));
  child.on('message', (message) => {
    const report = { ...message, replica };
    reports.push(report);
    show(report);
    inbox.emit('report', report);
  });
  return {
    stop(signal) {
      child.kill(signal);
      return closed;
    },
  };
}
