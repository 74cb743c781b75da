import { setTimeout as sleep } from 'node:timers/promises';
import { liveMegabytes } from './shared/meters.js';
import { serve } from './shared/serve.js';
import { bootSchedules } from './stored/ours.js';
import { specOf } from './stored/tenants.js';

const CHUNK = 10_000;
const TIMERS = 10;
const AHEAD_MS = 3000;
const PAGES = 60;

export type CrowdProgram = typeof open;

async function open({ url, handles }: { url: string; handles: boolean }) {
  const lateness: number[] = [];
  const note = ({ scheduledAt }: { scheduledAt: Date }) => lateness.push(Date.now() - +scheduledAt);
  const schedules = await bootSchedules({ store: 'redis', url }, handles ? note : undefined);

  return {
    async fill(from: number, to: number) {
      for (let first = from; first < to; first += CHUNK) {
        const tenants = Array.from({ length: Math.min(CHUNK, to - first) }, (_, n) => first + n);
        const specs = tenants.map((n) => ({ id: `tenant-${n}`, ...specOf(n, 'months away') }));
        await schedules.setMany('digest', specs);
      }
      return schedules.count('digest');
    },

    /** Sets timers a few seconds ahead, and resolves to their number once the last is past. */
    async setTimers() {
      for (let n = 0; n < TIMERS; n++) {
        await schedules.set('digest', `timer-${n}`, { at: new Date(Date.now() + AHEAD_MS) });
        await sleep(100);
      }
      await sleep(AHEAD_MS + 300);
      return TIMERS;
    },

    /** The milliseconds that each of some pages of 100 rows takes, from all over the ids. */
    async timePages(count: number) {
      const times: number[] = [];
      for (let page = 0; page < PAGES; page++) {
        const after = `tenant-${Math.floor((0.8 * page * count) / PAGES)}`;
        const startedAt = performance.now();
        const { rows } = await schedules.list('digest', { after });
        if (rows.length === 100) times.push(performance.now() - startedAt);
      }
      return times;
    },

    lateness: () => lateness,
    liveMegabytes,
  };
}

serve(open);
