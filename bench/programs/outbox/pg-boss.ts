import { PgBoss } from 'pg-boss';
import { CONCURRENCY, type Invoice, type OpenDispatcher } from './dispatcher.js';

const WORK = {
  batchSize: CONCURRENCY,
  localConcurrency: 4,
  burstWhenBatchFull: true,
  pollingIntervalSeconds: 0.5,
};

export const open: OpenDispatcher = async ({ postgresUrl: connectionString }, handle) => {
  const boss = await new PgBoss({ connectionString, schedule: false }).start();
  await boss.createQueue('invoices');
  await boss.work<Invoice>('invoices', WORK, async (jobs) => {
    for (const { data } of jobs) handle(data);
  });
  return (tx, invoice) =>
    boss.send('invoices', invoice, { db: { executeSql: (sql, values) => tx.query(sql, values) } });
};
