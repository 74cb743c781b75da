import { Test } from '@nestjs/testing';
import * as currentHealth from '../../lib/health/index.js';
import * as currentLibrary from '../../lib/index.js';
import { createCluster } from '../support/app.js';
import { releasedLibrary } from '../support/released.js';
import { unreliableStore } from '../support/unreliable-store.js';

const entries = await releasedLibrary();

export const released = { ...(await import(entries['.'])), ...(await import(entries['./health'])) };
export const current = { ...currentLibrary, ...currentHealth };

/** The two ways round that a test of both versions can go. */
export const DIRECTIONS = [
  { first: released, second: current, name: '0.1, then this version' },
  { first: current, second: released, name: 'this version, then 0.1' },
];

/** What a task's row has gained since 0.1. */
export const NEW_ROW_FIELDS = {
  queuedAt: null,
  backfills: [],
  scheduled: true,
  holders: [],
  pausedByName: false,
  failingSince: null,
  lateSince: null,
};

export const nothing = () => {};
export const untilAborted = ({ signal }) =>
  new Promise((end) => signal.addEventListener('abort', end));

/** One store on a fake clock, on which replicas of either version can be started. */
export function mixedCluster(now?: string) {
  const cluster = createCluster(now);
  const { clock } = cluster;
  const data = unreliableStore(clock);
  const advance = (duration) => cluster.advance(duration, { awaitRuns: false });
  const started = [];
  const missed = [];
  const abandoned = [];
  const errors = [];

  async function start(library, define, options = {}) {
    class Tasks {
      @library.DefineSchedule()
      define(schedule) {
        define(schedule);
      }
    }
    const store = data.link();
    const onError = (error) => errors.push(error);
    const settings = { clock, store, onError, namespace: 'shop', timezone: 'UTC', enabled: true };
    const builder = Test.createTestingModule({
      imports: [library.SchedulingModule.forRoot({ ...settings, ...options })],
      providers: [Tasks, library.SchedulingHealthIndicator],
    });
    const app = await builder.setLogger({ log: nothing, warn: nothing, error: nothing }).compile();
    const events = app.get(library.SchedulingEvents);
    events.on('TaskStarted', (event) => started.push({ ...event, library }));
    events.on('TaskMissed', (event) => missed.push(event));
    events.on('TaskAbandoned', (event) => abandoned.push(event));
    await app.init();
    await advance('0s');
    return {
      registry: app.get(library.ScheduleRegistry),
      locks: app.get(library.LockService),
      health: async () => (await app.get(library.SchedulingHealthIndicator).isHealthy()).scheduling,
      /** As far as the others can tell, its process has died. */
      cutOff: () => void (store.faults.isDown = true),
      close: () => app.close(),
    };
  }

  const stored = async (key) => (await data.link().read([`scheduling:shop:${key}`])).values[0];
  return { clock, data, advance, start, stored, started, missed, abandoned, errors };
}
