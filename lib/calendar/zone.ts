import { HOUR } from '../support/duration.js';
import { didYouMean, show, tidyText } from '../support/text.js';
import { Cache } from './cache.js';
import { invalidSchedule } from './invalid-schedule.js';
import { canonicalName } from './zone-aliases.js';
import { parseOffset, Zone } from './zone-offsets.js';

const FIXED_OFFSET = /^([+-])(\d\d?)(?::?([0-5]\d))?$/;
const PREFIXED_OFFSET = /^(?:gmt|utc)\s*([+-].*)/;
const LARGEST_OFFSET = 18 * HOUR;

/** Those that are not IANA names. `Intl` takes some of them, and reads `BST` as Bangladesh. */
const AMBIGUOUS_ABBREVIATION =
  /^(?!utc|uct|gmt|[cemw]et|[ehm]st|prc|ro[ck])(?:[a-z]{3}|[a-z]{2}[sd]t)$/;

const ADVICE = `Write an IANA name such as 'Europe/Berlin', or an offset such as '+05:30'.`;

/** By lower-case spelling. Only real zones get in, so it cannot grow without limit. */
const zones = new Map<string, Zone>();

const typedZones = new Cache<Zone>();

/** A zone that a user wrote. Throws if it is unknown or ambiguous. */
export function readTypedZone(value: unknown): Zone {
  if (typeof value !== 'string') return readZone(value);
  return typedZones.get(value, () => {
    const ambiguity = ambiguityOf(spellingOf(value));
    if (ambiguity) throw invalidSchedule(`The timezone ${show(value)} ${ambiguity} ${ADVICE}`);
    return readZone(value);
  });
}

/** The proper spelling of such a zone. */
export function readTimezone(value: unknown): string {
  return readTypedZone(value).name;
}

/** The zone that `Date` uses in this process. */
export function processTimezone(): string {
  const name: string | undefined = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  // A TZ variable that is empty or in POSIX form, such as UTC+3, has an offset but no name.
  return findZone(name ?? '')?.name ?? readTimezone(/GMT(\S+)/.exec(new Date().toString())?.[1]);
}

/** The `Zone` that all schedules in it share, by any name that `Intl` knows. Throws if unknown. */
export function readZone(value: unknown): Zone {
  const zone = typeof value === 'string' ? findZone(value) : undefined;
  if (zone !== undefined) return zone;
  throw invalidSchedule(`The timezone ${show(value)} is unknown.${suggestZone(value)} ${ADVICE}`);
}

function ambiguityOf(spelling: string): string | undefined {
  if (AMBIGUOUS_ABBREVIATION.test(spelling)) {
    return 'is an abbreviation, which does not say where it applies or whether the clocks change.';
  }
  if (Math.abs(parseOffset(fixedZone(spelling)?.name ?? '')) > LARGEST_OFFSET) {
    return 'is further from UTC than any zone.';
  }
  const offset = fixedZone(PREFIXED_OFFSET.exec(spelling)?.[1] ?? '')?.name;
  if (offset === undefined || offset === 'UTC') return undefined;
  const opposite = (offset.startsWith('+') ? '-' : '+') + offset.slice(1);
  return `means '${offset}' in Java and in everyday use, but '${opposite}' in a TZ variable.`;
}

function spellingOf(text: string): string {
  return tidyText(text).toLowerCase();
}

function findZone(text: string): Zone | undefined {
  const spelling = spellingOf(text);
  const zone = zones.get(spelling) ?? fixedZone(spelling) ?? namedZone(spelling);
  if (zone !== undefined) zones.set(spelling, zone);
  return zone;
}

function fixedZone(spelling: string): Zone | undefined {
  const [, sign, hours, minutes = '00'] = FIXED_OFFSET.exec(spelling) ?? [];
  if (hours === undefined) return undefined;
  const name = `${sign}${hours.padStart(2, '0')}:${minutes}`;
  const offset = parseOffset(name);
  return offset === 0 ? findZone('UTC') : new Zone(name, () => offset);
}

function namedZone(spelling: string): Zone | undefined {
  let format: Intl.DateTimeFormat;
  try {
    format = new Intl.DateTimeFormat('en-US', {
      timeZone: spelling,
      timeZoneName: 'longOffset',
      second: 'numeric',
    });
  } catch {
    return undefined;
  }
  const resolved = format.resolvedOptions().timeZone;
  if (resolved === 'UTC') return new Zone('UTC', () => 0);
  // Intl answers Asia/Kolkata with Asia/Calcutta. Keep the name that the user knows.
  const name = resolved.toLowerCase() === spelling ? resolved : capitalize(spelling);
  return new Zone(name, (instant) => parseOffset(format.format(instant)), canonicalName(resolved));
}

function capitalize(spelling: string): string {
  return spelling
    .replace(/(?<![a-z])[a-z]/g, (initial) => initial.toUpperCase())
    .replace(/^(?!Etc)\w{2,3}\b|^\w+\d\w+$/, (abbreviation) => abbreviation.toUpperCase());
}

function suggestZone(value: unknown): string {
  if (typeof value !== 'string') return '';
  const typed = value.trim().replaceAll(' ', '_');
  const known = Intl.supportedValuesOf('timeZone');
  const city = `/${typed.split('/').at(-1)}`.toLowerCase();
  const sameCity = known.find((name) => name.toLowerCase().endsWith(city));
  return sameCity ? ` Did you mean "${sameCity}"?` : didYouMean(capitalize(typed), known);
}
