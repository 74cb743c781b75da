const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

type Instant = number | string;

const formats = new Map<string, Intl.DateTimeFormat>();

/** A zone is a name or a fixed offset. Not every browser takes an offset, so that shifts UTC instead. */
function dates(options: Intl.DateTimeFormatOptions, locale = 'en-GB') {
  return (at: Instant, zone = ZONE): string => {
    const shiftMs = /^[+-]/.test(zone) ? -Date.parse(`1970-01-01T00:00${zone}`) : undefined;
    const timeZone = shiftMs === undefined ? zone : 'UTC';
    const key = JSON.stringify([options, timeZone]);
    if (!formats.has(key)) {
      formats.set(key, new Intl.DateTimeFormat(locale, { ...options, timeZone }));
    }
    return formats.get(key)!.format(new Date(at).getTime() + (shiftMs ?? 0));
  };
}

export const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

export const clockTime = dates({ timeStyle: 'short' });
export const weekday = dates({ weekday: 'short' });
export const dayAndTime = (at: Instant): string => `${weekday(at)} ${clockTime(at)}`;
/** Such as `2027-03-01 02:00:00`, which the backfill form and the CLI take back. */
export const timestamp = dates({ dateStyle: 'short', timeStyle: 'medium' }, 'sv-SE');
const exactTime = dates({ timeStyle: 'medium' });
const day = dates({ weekday: 'short', day: 'numeric', month: 'short' });
const dayWithYear = dates({ dateStyle: 'medium' });
const year = dates({ year: 'numeric' });

/** The time of day, and the date unless it is today's. */
export function moment(at: Instant, now: number, zone?: string): string {
  const time = exactTime(at, zone);
  if (dayWithYear(at, zone) === dayWithYear(now, zone)) return time;
  return `${(year(at, zone) === year(now, zone) ? day : dayWithYear)(at, zone)}, ${time}`;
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
