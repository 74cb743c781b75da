import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

/** Replicas on one store. `define` gets the replica's number, and a way for its tasks to take time. */
export function fleetOf(define, options = {}) {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  const replicas = [];

  async function join({ tasks, ...own } = {}) {
    const store = stores.link();
    const replica = { number: replicas.push(undefined) - 1, store, isDead: false };
    const work = async (duration, signal = undefined) => {
      await cluster.clock.sleep(duration, signal);
      if (replica.isDead) await cluster.clock.sleep('1000d');
    };
    const declared = tasks ?? ((schedule) => define(schedule, { work, number: replica.number }));
    const settings = { cluster, store, shutdownTimeout: '1s', ...options, ...own };
    return (replicas[replica.number] = Object.assign(replica, await boot(declared, settings)));
  }

  /** The replica reaches the store no more, and its tasks never get past their next pause. */
  function kill(replica) {
    replica.isDead = true;
    replica.store.faults.isDown = true;
  }

  async function stop(replica) {
    let isClosed = false;
    void replica.app.close().then(() => (isClosed = true));
    while (!isClosed) await cluster.advance('100ms', { awaitRuns: false });
  }

  return { cluster, stores, replicas, join, kill, stop };
}
