import { setTimeout as delay } from 'node:timers/promises';
import { lostToBlockedLoop } from './checker/exclusion.js';
import { check, CHECKS, CHECKS_WITHOUT_DATA, type Verdict } from './checker/index.js';
import { identitiesToProbe } from './checker/jobs.js';
import { LIMITS } from './checker/limits.js';
import { type Cluster, drawFaults, type Fault, inflict, LARGEST_SKEW_MS } from './faults.js';
import { machineTime, readHistory, type Recorder, recorderIn } from './history.js';
import { Host } from './host.js';
import { Child, prepareDirectory } from './processes.js';
import { type ServerName, SERVERS } from './servers.js';
import { LEASE_MS, occurrencesPerSecond, REPLICAS, type Workload, workloadOf } from './workload.js';

export interface RunOptions {
  server: ServerName;
  seed: number;
  /** The run goes on until it has reached both of these. */
  occurrences: number;
  faults: number;
  /** The kinds of fault, if not all. */
  only?: Fault['kind'][];
  /** Leaves out of the verdict whatever a process or thread that is starved of CPU would fail. */
  isMachineBusy?: boolean;
}

export interface Outcome extends Verdict {
  /** Where the history and the processes' logs are. */
  directory: string;
}

/** The checker's other rules for fleets set deadlines, which no real machine can promise. */
const CHECKS_ON_A_QUIET_MACHINE = {
  ...CHECKS,
  'a blocked loop lost no lock and caused no overlap': lostToBlockedLoop,
};

const MOST_AT_ONCE = 4;
const SECONDS_PER_FAULT = 1.5;
/** How long the cluster gets for each step of its recovery, before it is judged as it stands. */
const PATIENCE_MS = 120_000;

/** Runs a cluster under faults, lets it recover, and judges what it recorded. */
export async function runUnderFaults(options: RunOptions): Promise<Outcome> {
  const { store, keepsData, distanceMs, start } = SERVERS[options.server];
  const directory = await prepareDirectory();
  const record = recorderIn(directory);
  const workload = workloadFor(options);
  const checksWithData = options.isMachineBusy ? CHECKS : CHECKS_ON_A_QUIET_MACHINE;
  const checks = keepsData ? checksWithData : CHECKS_WITHOUT_DATA;
  const judge = () => check(readHistory(directory), workload, checks);

  const server = await start();
  const settings = { directory, store, url: server.url, workload };
  const observer = new Child('observer', settings, record);
  const hosts: Host[] = [];
  try {
    while (hosts.length < REPLICAS) hosts.push(await Host.start(settings, record, distanceMs));
    await Promise.all([observer.booted, ...hosts.map((host) => host.replica())]);
    // Occurrences count from a task's first run.
    await delay(LEASE_MS);
    await observer.command('start-editing');
    await torment({ hosts, server }, options, workload, record);
    await observer.command('stop-editing');
    await heal(hosts, options.only?.includes('clock-step') ?? true, record);
    await probeQueue(await hosts[0].replica(), directory);

    const giveUpAt = machineTime() + PATIENCE_MS;
    do {
      await delay(LEASE_MS);
      await observer.command('collect');
    } while (judge().isRecovering && machineTime() < giveUpAt);
    await Promise.all(hosts.map(async (host) => (await host.replica()).stop('SIGTERM')));
    await observer.command('collect');
  } finally {
    await Promise.all([observer.stop('SIGKILL'), ...hosts.map((host) => host.stop())]);
    await server.stop();
  }
  return { ...judge(), directory };
}

/** Enough tasks to reach the occurrences in about the time that the faults take. */
function workloadFor({ server, occurrences, faults, isMachineBusy }: RunOptions): Workload {
  const seconds = Math.max(faults, 1) * SECONDS_PER_FAULT;
  const copies = occurrences / seconds / occurrencesPerSecond(workloadOf(1));
  const workload = workloadOf(Math.min(Math.ceil(copies), 20), SERVERS[server].isCapped);
  // A job asks its rate again only once it has been held up for half a span.
  return { ...workload, startDelayMs: isMachineBusy ? LIMITS.perMs / 2 : 0 };
}

async function torment(cluster: Cluster, goal: RunOptions, workload: Workload, record: Recorder) {
  const endsAt = machineTime() + (1000 * goal.occurrences) / occurrencesPerSecond(workload);
  const faults = drawFaults(goal.seed, goal.only);
  const underWay = new Map<Promise<unknown>, string>();
  const isRestarting = () => [...underWay.values()].includes('store-restart');

  for (let count = 0; count < goal.faults || machineTime() < endsAt; count++) {
    const fault = faults.next().value;
    const { kind, replica, lastsMs } = fault;
    await delay(fault.afterMs);
    while (underWay.size >= MOST_AT_ONCE || (kind === 'store-restart' && isRestarting())) {
      await Promise.race(underWay.keys());
    }
    record({ type: 'fault', kind, replica, lastsMs });
    const ending = inflict(fault, cluster).then(() => underWay.delete(ending));
    underWay.set(ending, kind);
  }
  await Promise.all(underWay.keys());
}

/**
 * BullMQ times delays, and on Postgres its own locks, on the replicas' clocks. So the clocks agree
 * on a time later than any of them has shown, and no job is left waiting for tomorrow. That
 * also frees any job that is stranded in a line, which only a run with true clocks can show.
 */
async function heal(hosts: Host[], hasSteppedClocks: boolean, record: Recorder) {
  for (const host of hosts) {
    if (hasSteppedClocks) await host.setSkew(2 * LARGEST_SKEW_MS);
    await (await host.replica()).command('stop-producing');
  }
  record({ type: 'healed' });
}

/** Once the queue is empty no unique claim or place in a line may be left, so each identity is dispatched again. */
async function probeQueue(replica: Child, directory: string) {
  const patiently = (step: Promise<void>) =>
    Promise.race([step, delay(PATIENCE_MS, undefined, { ref: false })]);
  // Dispatches that were waiting out a dead holder's lease land in this time.
  await delay(1.5 * LEASE_MS);
  await patiently(replica.command('drain', PATIENCE_MS / 2));
  await patiently(replica.command('probe', identitiesToProbe(readHistory(directory))));
  await patiently(replica.command('drain', PATIENCE_MS / 2));
}
