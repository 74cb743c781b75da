import type { NodeRedis } from '../../../stores/redis/node-redis-server.js';
import type { Reply } from '../../../stores/redis/reply.js';
import { unsupported } from '../unsupported.js';

interface Sentinel {
  /** Calls `command` with the master's client, and calls it again if that connection breaks. */
  _execute?(isReadonly: boolean, command: (master: NodeRedis) => Promise<Reply>): Promise<Reply>;
}

/** A `sendCommand` for a sentinel, whose own sends a command again after a lost reply. */
export function sendOnceThrough(sentinel: object): (command: string[]) => Promise<Reply> {
  const execute = (sentinel as Sentinel)._execute?.bind(sentinel);
  if (!execute) throw unsupported('@redis/client', 'keep Sentinel from sending a swap twice');
  return (command) => {
    let reply: Promise<Reply> | undefined;
    return execute(false, (master) => (reply ??= master.sendCommand(command)));
  };
}
