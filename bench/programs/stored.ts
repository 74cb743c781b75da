import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMicros, keepCalling, sleepUntil } from './shared/meters.js';
import { serve } from './shared/serve.js';
import type { Place } from './stored/keeper.js';
import { specOf } from './stored/tenants.js';

const LIBRARIES = {
  ours: () => import('./stored/ours.js'),
  bullmq: () => import('./stored/bullmq.js'),
  'pg-boss': () => import('./stored/pg-boss.js'),
};

const CALLERS = 64;
/** Time for a schedule to reach the store before its instant. */
const LEAD_MS = 2000;
/** A drain that makes no progress for this long has left the rest undone. */
const PATIENCE_MS = 30_000;

export type Library = keyof typeof LIBRARIES;
export type StoredProgram = typeof open;

async function open({ library, ...place }: Place & { library: Library }) {
  const keeper = await (await LIBRARIES[library]()).open(place);
  let tenants = 0;

  return {
    /** Each call sets the schedule of a new tenant. */
    set: (ms: number) =>
      keepCalling({ callers: CALLERS, ms }, () =>
        keeper.set(`tenant-${++tenants}`, specOf(tenants, 'weekdays')),
      ),

    /** Sets daily schedules for a moment from now, and resolves once all of them are due. */
    async makeDue(count: number) {
      await keepCalling({ callers: CALLERS, limit: count }, (_, tenant) => {
        const at = new Date(Date.now() + LEAD_MS + 1000);
        const cron = `${at.getUTCSeconds()} ${at.getUTCMinutes()} ${at.getUTCHours()} * * *`;
        return keeper.set(`tenant-${tenant}`, {
          cron,
          timezone: 'UTC',
          data: { tenant, plan: 'pro' },
        });
      });
      await sleepUntil(Date.now() + LEAD_MS + 1000);
    },

    /** From the start of a worker until each of the `count` tenants has had its run. */
    async drain(count: number) {
      const runs = new Uint8Array(count);
      const [startedAt, cpuBefore] = [performance.now(), cpuMicros()];
      let [calls, doubled, lastAt, cpu] = [0, 0, startedAt, 0];
      await keeper.work(({ tenant }) => {
        if (runs[tenant]!++ > 0) return void doubled++;
        lastAt = performance.now();
        if (++calls === count) cpu = cpuMicros() - cpuBefore;
      });
      while (calls < count && performance.now() - lastAt < PATIENCE_MS) await sleep(50);
      const perSecond = (1000 * calls) / (lastAt - startedAt);
      const mistakes = { 'runs doubled': doubled, 'schedules not run': count - calls };
      return { calls, perSecond, cpuMicros: cpu || cpuMicros() - cpuBefore, mistakes };
    },
  };
}

serve(open);
