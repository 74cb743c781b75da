const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

type Instant = number | string;

const dates = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat('en-GB', options);
  return (at: Instant): string => format.format(new Date(at));
};

export const clockTime = dates({ timeStyle: 'short' });
export const weekday = dates({ weekday: 'short' });
export const dayAndTime = (at: Instant): string => `${weekday(at)} ${clockTime(at)}`;
const exactTime = dates({ timeStyle: 'medium' });
const day = dates({ weekday: 'short', day: 'numeric', month: 'short' });
const dayWithYear = dates({ dateStyle: 'medium' });

export const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The time of day, and the date unless it is today's. */
export function moment(at: Instant, now: number): string {
  if (dayWithYear(at) === dayWithYear(now)) return exactTime(at);
  const isThisYear = new Date(at).getFullYear() === new Date(now).getFullYear();
  return `${isThisYear ? day(at) : dayWithYear(at)}, ${exactTime(at)}`;
}

/** The two largest units, such as `2h 5m`. */
export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(1))}s`;
  return inUnits(ms);
}

/** Such as `in 5m 3s` or `2h ago`. */
export function relative(at: Instant, now: number): string {
  const ahead = new Date(at).getTime() - now;
  if (ahead > 0) return `in ${inUnits(Math.ceil(ahead / 1000) * 1000)}`;
  return ahead > -1000 ? 'just now' : `${inUnits(-ahead)} ago`;
}

/** How long it is since `at`, to the second. */
export function elapsed(at: Instant, now: number): string {
  return inUnits(Math.max(now - new Date(at).getTime(), 0)) || '0s';
}

/** Spells out the characters with which a tenant's text could hide, or turn its neighbours around. */
export function legible(text: string): string {
  const escape = (sign: string) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u200b\ufeff]/gu, escape);
}

export function asJson(value: unknown, indent = 2): string {
  return JSON.stringify(value, null, indent).split('\n').map(legible).join('\n');
}

export function count(amount: number): string {
  return amount.toLocaleString('en');
}

export function plural(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;
}

function inUnits(ms: number): string {
  const largest = UNITS.findIndex(([, size]) => ms >= size);
  let rest = ms;
  return UNITS.slice(largest, largest + 2)
    .flatMap(([symbol, size]) => {
      const amount = Math.floor(rest / size);
      rest %= size;
      return amount > 0 ? `${amount}${symbol}` : [];
    })
    .join(' ');
}
