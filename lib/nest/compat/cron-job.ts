import type { Runtime } from '../../coordination/runtime.js';
import type { GuardedCron } from '../cron/guarded-cron.js';
import type { CronJob, CronTime } from '../cron/nest-schedule.js';
import { unsupported } from './unsupported.js';

const OVERRIDDEN = ['start', 'stop', 'setTime', 'addCallback'];

/** Makes a job that was never started the switch of `cron`. Its own timer will never be set. */
export function makeSwitch(job: CronJob, cron: GuardedCron, { workload }: Runtime): void {
  if (!OVERRIDDEN.every((member) => member in job)) {
    throw unsupported('cron', 'start and stop a guarded @Cron through its CronJob');
  }
  const { setTime } = job;
  const isActive = { get: () => cron.isActive };
  Object.defineProperties(job, {
    isActive,
    // The name of `isActive` before cron 4.
    running: isActive,
    isCallbackRunning: { get: () => cron.running.size > 0 },
    lastExecution: { get: () => cron.lastDate },
  });
  Object.assign(job, {
    start: () => cron.start(),
    stop(): Promise<unknown> | undefined {
      cron.stop();
      // A shutdown has done its waiting by now, and must not hang on a run that outlasted it.
      if (!job.waitForCompletion || workload.isStopping) return undefined;
      return Promise.allSettled(cron.running);
    },
    setTime(time: CronTime): void {
      const wasActive = cron.isActive;
      setTime.call(job, time);
      cron.setTime(time);
      if (wasActive) cron.start();
    },
    addCallback: (callback: () => unknown) => void cron.callbacks.push(callback.bind(job)),
  });
}
