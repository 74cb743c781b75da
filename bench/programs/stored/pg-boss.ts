import { PgBoss } from 'pg-boss';
import { CONCURRENCY, type OpenKeeper, type Spec } from './keeper.js';

const WORK = {
  batchSize: CONCURRENCY,
  localConcurrency: 4,
  burstWhenBatchFull: true,
  pollingIntervalSeconds: 0.5,
};

export const open: OpenKeeper = async ({ url: connectionString }) => {
  const boss = await new PgBoss({ connectionString, schedule: false }).start();
  await boss.createQueue('digest');
  return {
    set: (key, { cron, timezone: tz, data }) => boss.schedule('digest', cron, data, { key, tz }),
    // An instance looks at the schedules as soon as it starts.
    async work(run) {
      const worker = await new PgBoss({ connectionString }).start();
      await worker.work<Spec['data']>('digest', WORK, async (jobs) => {
        for (const { data } of jobs) run(data);
      });
    },
  };
};
