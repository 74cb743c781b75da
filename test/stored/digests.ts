import { OnSchedule } from '../../lib/index.js';
import { createFleet } from '../support/fleet.js';

/** A provider whose one method handles `name`. */
export function handling(name, handle, configure = undefined) {
  class Handler {
    @OnSchedule(name, configure)
    handle(context) {
      return handle(context);
    }
  }
  return Handler;
}

/**
 * Replicas that handle `digest`, and an API process that does not. `handle` gets the context, and a
 * way to take time that ends for good if its replica is killed.
 */
export function storedFleet({ handle = undefined, configure = undefined, ...options } = {}) {
  const fleet = createFleet(options);
  const { cluster } = fleet;
  const calls = [];

  function worker({ providers = [], ...own } = {}) {
    const number = fleet.replicas.length;
    const record = (context) => {
      const { id, data, scheduledAt, resumed } = context;
      calls.push({ id, data, scheduledAt, resumed, replica: number, at: cluster.clock.now() });
      return handle?.(context, fleet.replicas[number].work);
    };
    return fleet.join([handling('digest', record, configure), ...providers], own);
  }

  const api = (own = {}) => fleet.join({ enabled: false, ...own });
  const inAWhile = (milliseconds) => new Date(cluster.clock.now() + milliseconds);
  return { ...fleet, calls, worker, api, inAWhile };
}

/** `count` schedules with one spec. */
export function many(count, spec) {
  return Array.from({ length: count }, (_, n) => ({ id: `tenant-${n}`, ...spec }));
}

export function instants(items) {
  return items.map(({ scheduledAt }) => new Date(scheduledAt).toISOString().slice(5, 16));
}

/** Each way to hold the schedule `a` back, and to let it go again. */
export const HOLDS = [
  [
    'its own pause',
    ({ schedules }) => schedules.pause('digest', 'a'),
    ({ schedules }) => schedules.resume('digest', 'a'),
  ],
  ['pauseAll', ({ registry }) => registry.pauseAll(), ({ registry }) => registry.resumeAll()],
  [
    'maintenance',
    ({ registry }) => registry.enterMaintenance(),
    ({ registry }) => registry.leaveMaintenance(),
  ],
];
