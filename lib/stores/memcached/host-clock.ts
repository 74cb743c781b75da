import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { realClock } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** Memcached sends what it has logged at least once a second. */
const LONGEST_WAIT_MS = 2000;
/** A slower exchange, as after a stall, does not show when the event happened. */
const LONGEST_EXCHANGE_MS = 500;

/**
 * The clock of memcached's host minus our monotonic one, or undefined if the server does not show
 * it. Only the time stamps in its log do, so we watch the log and open a connection for it to note.
 */
export async function hostClockOffset(address: Address): Promise<number | undefined> {
  const sockets: Socket[] = [];
  const done = new AbortController();
  const timer = realClock.setTimer(() => done.abort(), LONGEST_WAIT_MS);
  const open = async (): Promise<Socket> => {
    const socket = connect(address).on('error', ignore);
    sockets.push(socket);
    await once(socket, 'connect', { signal: done.signal });
    return socket;
  };

  try {
    const watcher = await open();
    const log = createInterface({ input: watcher, signal: done.signal })[Symbol.asyncIterator]();
    const askedAt = realClock.monotonic();
    watcher.write('watch connevents\r\n');
    if ((await log.next()).value !== 'OK') return undefined;
    await open();
    // The first event is ours, or one that came between our request and ours.
    const connectedAt = realClock.monotonic();
    const seconds = /^ts=(\d+)\.(\d+) /.exec(String((await log.next()).value));
    if (seconds === null || connectedAt - askedAt > LONGEST_EXCHANGE_MS) return undefined;
    // The microseconds have no leading zeros.
    return Number(seconds[1]) * 1000 + Number(seconds[2]) / 1000 - connectedAt;
  } catch {
    // The store's own connection reports an outage.
    return undefined;
  } finally {
    timer.cancel();
    for (const socket of sockets) socket.destroy();
  }
}
