import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMicros, keepCalling, liveMegabytes, sleepUntil } from './shared/meters.js';
import { serve } from './shared/serve.js';
import type { Place, Spec } from './stored/keeper.js';
import { ruleOf } from './stored/rules.js';
import { specOf } from './stored/tenants.js';

const LIBRARIES = {
  ours: () => import('./stored/ours.js'),
  bullmq: () => import('./stored/bullmq.js'),
  'pg-boss': () => import('./stored/pg-boss.js'),
};

const CALLERS = 64;
const RULES = 100_000;
/** Time for a schedule to reach the store before its instant. */
const LEAD_MS = 2000;
/** A drain that makes no progress for this long has left the rest undone. */
const PATIENCE_MS = 30_000;

type Rule = ReturnType<typeof ruleOf>;
export type Library = keyof typeof LIBRARIES;
export type StoredProgram = typeof open;

async function open({
  library,
  hasRules,
  ...place
}: Place & { library: Library; hasRules?: boolean }) {
  const keeper = await (await LIBRARIES[library]()).open(place);
  let tenants = 0;
  const inAnHour = new Date(Date.now() + 3_600_000);
  let rules: Rule[] = [];
  const setNew = () => {
    const spec = specOf(++tenants, 'weekdays');
    const rule = hasRules && (rules[tenants % RULES] ?? ruleOf(tenants, inAnHour));
    return keeper.set(`tenant-${tenants}`, rule ? withRule(spec, rule) : spec);
  };

  return {
    /** Each call sets the schedule of a new tenant. */
    set(ms: number) {
      // Made beforehand, so that only the library is timed.
      if (hasRules && rules.length === 0) {
        rules = Array.from({ length: RULES }, (_, n) => ruleOf(n, inAnHour));
      }
      return keepCalling({ callers: CALLERS, ms }, setNew);
    },

    /** The live heap once `count` more have been set. */
    weighAfter: (count: number) =>
      keepCalling({ callers: CALLERS, limit: count }, setNew).then(liveMegabytes),

    /** Sets daily schedules for a moment from now, and resolves once all of them are due. */
    async makeDue(count: number) {
      await keepCalling({ callers: CALLERS, limit: count }, (_, tenant) => {
        const at = new Date(Date.now() + LEAD_MS + 1000);
        const cron = `${at.getUTCSeconds()} ${at.getUTCMinutes()} ${at.getUTCHours()} * * *`;
        const spec = { cron, timezone: 'UTC', data: { tenant, plan: 'pro' } };
        return keeper.set(`tenant-${tenant}`, hasRules ? withRule(spec, ruleOf(tenant, at)) : spec);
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

/** Only our own keeper takes this. */
function withRule({ timezone, data }: Spec, { rrule, startAt }: Rule): Spec {
  return { rrule, startAt, timezone, data } as unknown as Spec;
}

serve(open);
