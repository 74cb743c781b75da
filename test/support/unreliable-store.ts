import { memoryStore } from '../../lib/index.js';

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
    };
    const calls = { read: 0, swap: 0, write: 0 };
    const pass =
      (method) =>
      async (...args) => {
        calls[method]++;
        if (faults.isDown) throw new Error('ECONNREFUSED');
        if (faults.isSilent) await new Promise(() => {});
        const reply = await data[method](...args);
        if (method === 'swap') await faults.afterSwap?.(...args);
        return reply;
      };
    const methods = { read: pass('read'), swap: pass('swap'), write: pass('write') };
    return { name: 'unreliable', scope: 'cluster', ...methods, faults, calls };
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
