import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { onTestFinished } from 'vitest';
import { compile } from '../support/compile.js';

const [program] = await compile(new URL('replica.ts', import.meta.url));

/** Replica processes of one app on the Redis at `url`, and everything that they report. */
export function replicasOn(url, defaults) {
  const namespace = randomUUID();
  const reports = [];
  const arrivals = new EventEmitter();
  const all = (type) => reports.filter((report) => report.type === type);

  async function until(find) {
    while (!find()) await once(arrivals, 'report');
    return find();
  }

  async function start(settings = {}) {
    const argument = JSON.stringify({ url, namespace, ...defaults, ...settings });
    const child = fork(program, [argument], { execArgv: [] });
    onTestFinished(() => void child.kill('SIGKILL'));
    child.on('message', (report) => arrivals.emit('report', reports.push({ ...report, child })));
    const exited = once(child, 'close');
    await until(() => all('ready').find((report) => report.child === child));
    return Object.assign(child, { exited });
  }

  /** Resolves to the `count`th run that starts from now on. */
  function nextStart(count = 1) {
    const index = all('start').length + count - 1;
    return until(() => all('start')[index]);
  }

  /** Runs in order of start. One that never ended is taken to have lasted until `diedAt`. */
  function runs(diedAt = Infinity) {
    const endOf = ({ runId }) => all('end').find((end) => end.runId === runId)?.at ?? diedAt;
    return all('start')
      .map((run) => ({ ...run, endedAt: endOf(run) }))
      .sort((a, b) => a.at - b.at);
  }

  return { start, until, all, nextStart, runs };
}

/** What went wrong between each run and the next. */
export function violations(runs) {
  return runs.slice(1).flatMap((run, index) => {
    const previous = runs[index];
    return [
      run.scheduledAt <= previous.scheduledAt && 'repeated',
      run.at < previous.endedAt && 'overlapped',
      run.fencingToken <= previous.fencingToken && 'token fell',
    ].filter(Boolean);
  });
}

export function monotonicNow() {
  return Number(process.hrtime.bigint()) / 1e6;
}
