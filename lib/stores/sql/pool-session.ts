import type { Socket } from 'node:net';
import { ignore } from '../../support/contain.js';
import type { Session } from '../shared/connection.js';
import type { Query } from './statement.js';

/** A connection that is ours until we give it back. */
export interface Borrowed<Result> {
  readonly query: Query<Result>;
  release(): void;
  destroy(): void;
}

const GOODBYE_MS = 250;

/** Queries a pool. Closing hangs up on the connections in use, and leaves the pool open. */
export function lentPoolSession<Result>(
  borrow: () => Promise<Borrowed<Result>>,
): Session<Query<Result>> {
  const inUse = new Set<Borrowed<Result>>();
  let isClosed = false;

  async function query(sql: string): Promise<Result> {
    const connection = isClosed ? undefined : await borrow();
    if (connection === undefined || isClosed) {
      connection?.release();
      throw new Error('The connection was closed.');
    }
    inUse.add(connection);
    try {
      const result = await connection.query(sql);
      if (inUse.delete(connection)) connection.release();
      return result;
    } catch (error) {
      // It may be broken, or lead to a primary that has been demoted.
      if (inUse.delete(connection)) connection.destroy();
      throw error;
    }
  }

  function close(): void {
    isClosed = true;
    for (const connection of inUse) connection.destroy();
    inUse.clear();
  }

  return { client: query, close };
}

/** Queries a pool of our own. `create` must pass each socket that the pool opens through `track`. */
export function ownPoolSession<Pool extends { end(): Promise<void> }, Result>(
  create: (track: (socket: Socket) => Socket) => Pool,
  borrow: (pool: Pool) => Promise<Borrowed<Result>>,
): Session<Query<Result>> {
  const sockets = new Set<Socket>();
  const pool = create((socket) => {
    sockets.add(socket);
    return socket.once('close', () => sockets.delete(socket));
  });
  const session = lentPoolSession(() => borrow(pool));

  function close(): void {
    session.close();
    // A frozen server never acknowledges the goodbye, and must not keep the process alive.
    pool.end().catch(ignore);
    for (const socket of sockets) socket.unref();
    setTimeout(() => sockets.forEach((socket) => socket.destroy()), GOODBYE_MS).unref();
  }

  return { client: session.client, close };
}
