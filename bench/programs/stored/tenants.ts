import type { Spec } from './keeper.js';

const ZONES = ['UTC', 'Europe/Berlin', 'America/New_York', 'Asia/Tokyo', 'Australia/Sydney'];

/** A yearly schedule half a year away, or a weekday one, at one of 96 times in one of five zones. */
export function specOf(tenant: number, rhythm: 'weekdays' | 'months away'): Spec {
  const time = `${15 * (tenant % 4)} ${Math.floor(tenant / 4) % 24}`;
  const days = rhythm === 'weekdays' ? '* * 1-5' : `1 ${((new Date().getMonth() + 6) % 12) + 1} *`;
  const timezone = ZONES[tenant % ZONES.length]!;
  return { cron: `${time} ${days}`, timezone, data: { tenant, plan: 'pro' } };
}
