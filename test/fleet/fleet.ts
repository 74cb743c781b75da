import { setImmediate as nextTurn } from 'node:timers/promises';
import { ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { vi } from 'vitest';
import { SchedulingHealthIndicator } from '../../lib/health/index.js';
import { CONTROLS } from '../../lib/nest/tokens.js';
import { PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { boot, createCluster, defining, times } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

export const nothing = () => {};

/** Defines one task, named `task`, that does nothing. */
export const task = (configure) => (schedule) => configure(schedule.call('task', nothing));

/** Defines `task` with a cron expression. */
export const on = (expression) => task((t) => t.cron(expression));

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/**
 * Replicas on a fake clock, which know of each other only through their store. Each has a link of
 * its own to it. Times of day are in UTC, on a Monday.
 */
export function createFleet(timeOfDay = '11:59:30') {
  const instant = (time) => Date.parse(`2027-03-01T${time}Z`);
  const cluster = createCluster(instant(timeOfDay));
  const { clock } = cluster;
  const { link, loseData } = unreliableStore(clock);
  const replicas = [];
  /** When each run began, as opposed to when it was due. */
  const starts = [];

  async function join(tasks = [], { hasCron = false, ...options } = {}) {
    const store = link();
    const providers = typeof tasks === 'function' ? [defining(tasks)] : tasks;
    const imports = hasCron ? [ScheduleModule.forRoot()] : [];
    const settings = { cluster, store, imports, ...options };
    const booted = await boot([...providers, SchedulingHealthIndicator], settings);
    const { app, events, errors } = booted;
    const number = replicas.length;
    events.on('TaskStarted', (run) => {
      starts.push({ ...run, replica: number, lateMs: clock.now() - run.scheduledAt.getTime() });
    });
    const replica = {
      ...booted,
      number,
      store,
      /** To the others, a replica that has lost its link for good is a dead one. */
      kill: () => void (store.faults.isDown = true),
      close: () => app.close(),
      health: async () => (await app.get(SchedulingHealthIndicator).isHealthy()).scheduling,
      codes: () => errors.map(({ error }) => error.code),
      cronJob: (name) => app.get(SchedulerRegistry).getCronJob(name),
    };
    replicas.push(replica);
    return replica;
  }

  async function joinMany(count, tasks, options) {
    const joined = [];
    while (joined.length < count) joined.push(await join(tasks, options));
    return joined;
  }

  // `cluster.advance` would wait for replies that are on their way, which only time can bring.
  const advance = (duration) => clock.advance(duration, () => nextTurn().then(() => nextTurn()));

  /** Moves the time on until `promise` settles. */
  async function outcomeOf(promise) {
    let isSettled = false;
    const settle = () => (isSettled = true);
    promise.then(settle, settle);
    for (await advance('0s'); !isSettled;) await advance('50ms');
    return promise;
  }

  /** Does what one line of the crontab does, and resolves to what it would print. */
  async function crontab(tasks, options) {
    vi.stubEnv(PASSIVE_VARIABLE, '1');
    const { app } = await join(tasks, options).finally(() => vi.unstubAllEnvs());
    const results = [];
    const note = (_name, { status, reason }) => results.push(reason ?? status);
    await outcomeOf(app.get(CONTROLS).runCrontab(clock.now(), note));
    await app.close();
    return results;
  }

  const setForAll = (faults) =>
    replicas.forEach(({ store }) => Object.assign(store.faults, faults));

  return {
    cluster,
    clock,
    replicas,
    starts,
    join,
    joinMany,
    crontab,
    loseData,
    advance,
    outcomeOf,
    setForAll,
    until: (time) => advance(`${instant(time) - clock.now()}ms`),
    /** Moves the time on at once, for when no replica is alive. */
    skipTo: (time) => clock.stall(`${instant(time) - clock.now()}ms`),
    ran: (name = undefined) => times(cluster.runs(name)),
    missed: () => sum(cluster.missed().map(({ count }) => count)),
    calls: () => sum(replicas.flatMap(({ store }) => Object.values(store.calls))),
    traffic: () => sum(replicas.map(({ store }) => store.traffic.size)),
  };
}
