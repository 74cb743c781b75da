import { memoryStore } from '../../lib/index.js';

// Made once, since a day of downtime would otherwise spend seconds on stack traces.
const REFUSED = new Error('ECONNREFUSED');

function sizeOf(value) {
  if (typeof value !== 'object' || value === null) return String(value).length;
  return Object.values(value).reduce((size, item) => size + sizeOf(item), 0);
}

/** One memory store that can lose its data, reached through links that can each be cut. */
export function unreliableStore(clock) {
  let data = memoryStore({ clock });

  function link() {
    const faults = {
      /** Calls fail before they reach the store. */
      isDown: false,
      /** Calls are never answered. */
      isSilent: false,
      /** Runs between a swap landing and its reply. */
      afterSwap: undefined,
      /** A call lands after half of this time, and is answered after the other half. */
      roundTripMs: 0,
      /** Calls land only once this promise resolves, as they do at a suspended server. */
      heldUntil: undefined,
    };
    const calls = { read: 0, swap: 0, write: 0 };
    /** The characters of keys and values that have gone either way. */
    const traffic = { size: 0 };
    const travel = () => new Promise((arrive) => clock.setTimer(arrive, faults.roundTripMs / 2));
    const pass =
      (method, target = () => data) =>
      async (...args) => {
        calls[method] = (calls[method] ?? 0) + 1;
        if (faults.isDown) throw REFUSED;
        if (faults.isSilent) await new Promise(() => {});
        if (faults.roundTripMs > 0) await travel();
        if (faults.heldUntil) await faults.heldUntil;
        const reply = await target()[method](...args);
        traffic.size += sizeOf([args, reply]);
        if (method === 'swap') await faults.afterSwap?.(...args);
        if (faults.roundTripMs > 0) await travel();
        return reply;
      };
    const methods = { read: pass('read'), swap: pass('swap'), write: pass('write') };
    const index = Object.fromEntries(
      ['read', 'swap', 'scan', 'list', 'count'].map((name) => [name, pass(name, () => data.index)]),
    );
    return { name: 'unreliable', scope: 'cluster', ...methods, index, faults, calls, traffic };
  }

  return { link, loseData: () => (data = memoryStore({ clock })) };
}

/** Makes the next swap on `store` land, and then fail as if its reply were lost. */
export function loseNextReply(store) {
  store.faults.afterSwap = () => {
    store.faults.afterSwap = undefined;
    throw new Error('ECONNRESET');
  };
}
