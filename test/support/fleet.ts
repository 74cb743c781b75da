import { setImmediate as nextTurn } from 'node:timers/promises';
import { ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { vi } from 'vitest';
import { SchedulingHealthIndicator } from '../../lib/health/index.js';
import { StoredSchedules } from '../../lib/index.js';
import { CONTROLS } from '../../lib/nest/tokens.js';
import { PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { boot, createCluster, defining, times } from './app.js';
import { unreliableStore } from './unreliable-store.js';

export const nothing = () => {};

/** Defines one task, named `task`, that does nothing. */
export const task = (configure) => (schedule) => configure(schedule.call('task', nothing));

/** Defines `task` with a cron expression. */
export const on = (expression) => task((t) => t.cron(expression));

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Splits the arguments `([tasks], [options])`. */
function tasksAndOptions([first, second]) {
  const hasTasks = typeof first === 'function' || Array.isArray(first);
  return hasTasks ? [first, second ?? {}] : [undefined, second ?? first ?? {}];
}

/**
 * `createFleet([tasks], [options])` makes a fleet of replicas on a fake clock, which know of each
 * other only through their store. Each has a link of its own to it.
 *
 * `tasks` is a list of providers, or a function of the schedule and the replica. The option `at` is
 * the time of day to start at, in UTC on a Monday, and the others are those of the module.
 */
export function createFleet(...args) {
  const [usualTasks = [], { at = '11:59:30', ...usualOptions }] = tasksAndOptions(args);
  const instant = (time) => Date.parse(`2027-03-01T${time}Z`);
  const cluster = createCluster(instant(at));
  const { clock } = cluster;
  const { link, loseData } = unreliableStore(clock);
  const replicas = [];
  /** When each run began, as opposed to when it was due. */
  const starts = [];

  /** `join([tasks], [options])` boots a replica. What it is given replaces what the fleet was. */
  async function join(...args) {
    const [tasks = usualTasks, ownOptions] = tasksAndOptions(args);
    const { hasCron = false, ...options } = { ...usualOptions, ...ownOptions };
    const replica = addReplica();
    const define = (schedule) => tasks(schedule, replica);
    const providers = Array.isArray(tasks) ? tasks : [defining(define)];
    const booted = await boot([...providers, SchedulingHealthIndicator], {
      cluster,
      store: replica.store,
      imports: hasCron ? [ScheduleModule.forRoot()] : [],
      shutdownTimeout: '1s',
      ...options,
    });
    const { app, events, errors } = booted;
    events.on('TaskStarted', (run) => {
      const lateMs = clock.now() - run.scheduledAt.getTime();
      starts.push({ ...run, replica: replica.number, lateMs });
    });
    return Object.assign(replica, booted, {
      schedules: app.get(StoredSchedules),
      close: () => app.close(),
      health: async () => (await app.get(SchedulingHealthIndicator).isHealthy()).scheduling,
      codes: () => errors.map(({ error }) => error.code),
      cronJob: (name) => app.get(SchedulerRegistry).getCronJob(name),
    });
  }

  function addReplica() {
    const replica = {
      number: replicas.length,
      store: link(),
      isDead: false,
      /** Lets a task take time. On a replica that is killed meanwhile, it never ends. */
      async work(duration, signal = undefined) {
        await clock.sleep(duration, signal);
        if (replica.isDead) await clock.sleep('1000d');
      },
    };
    replicas.push(replica);
    return replica;
  }

  /** To the others, a replica that has lost its link for good is a dead one. */
  function kill(replica) {
    replica.isDead = true;
    replica.store.faults.isDown = true;
  }

  /** Closes a replica, and moves the time on for as long as that takes. */
  async function stop(replica) {
    let isClosed = false;
    void replica.close().then(() => (isClosed = true));
    while (!isClosed) await cluster.advance('100ms', { awaitRuns: false });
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
    kill,
    stop,
    crontab,
    link,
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
