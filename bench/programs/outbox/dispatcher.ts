import type { PoolClient } from 'pg';

export interface Place {
  readonly postgresUrl: string;
  readonly redisUrl: string;
}

export interface Invoice {
  readonly orderId: number;
}

/** Starts a library's workers, and resolves to its way to dispatch inside a transaction. */
export type OpenDispatcher = (
  place: Place,
  handle: (invoice: Invoice) => void,
) => Promise<(tx: PoolClient, invoice: Invoice) => Promise<unknown>>;

export const CONCURRENCY = 50;
