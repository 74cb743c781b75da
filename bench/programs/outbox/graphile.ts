import { Logger, run } from 'graphile-worker';
import { CONCURRENCY, type Invoice, type OpenDispatcher } from './dispatcher.js';

/** What its manual advises for throughput. */
const BATCHING = { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };

export const open: OpenDispatcher = async ({ postgresUrl: connectionString }, handle) => {
  await run({
    connectionString,
    concurrency: CONCURRENCY,
    noHandleSignals: true,
    logger: new Logger(() => () => {}),
    taskList: { send: (invoice) => handle(invoice as Invoice) },
    preset: { worker: BATCHING },
  });
  return (tx, invoice) => tx.query(`SELECT graphile_worker.add_job('send', $1)`, [invoice]);
};
