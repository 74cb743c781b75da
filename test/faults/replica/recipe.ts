// The usual recipe, with nothing of this library: `cron`, and a lock that is released after the run.
import { CronJob } from 'cron';
import { Redis } from 'ioredis';
import { settings, work } from './process.js';

const redis = new Redis(settings.url);
const [{ name, periodMs, longestMs }] = settings.workload.tasks;

async function onTick() {
  const scheduledAt = Math.round(Date.now() / periodMs) * periodMs;
  if (!(await redis.set(name, process.pid, 'PX', 30_000, 'NX'))) return;
  try {
    await work({ key: name, scheduledAt }, longestMs);
  } finally {
    await redis.del(name);
  }
}

CronJob.from({ cronTime: '* * * * * *', onTick, start: true });
process.send!('ready');
