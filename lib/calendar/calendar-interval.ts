import { DAY } from '../support/duration.js';
import { tidyText } from '../support/text.js';
import type { CalendarIntervalSpec, CalendarUnit } from './calendar-spec.js';
import { every, MONTHS, ordinal, sentence, WEEKDAYS } from './words.js';
import type { Recurrence } from './recurrence.js';
import { formatTimeOfDay, monthOf, startOfDay } from './time-of-day.js';
import type { Zone } from './zone-offsets.js';

const SYMBOLS = { day: 'd', week: 'w', month: 'mo', year: 'y' };
const DAYS = /^(?:(\d{1,4}) ?w(?:eeks?)? ?)?(?:(\d{1,5}) ?d(?:ays?)?)?$/i;
const WHOLE_MONTHS = /^(?:(\d{1,3}) ?y(?:(?:ea)?rs?)? ?)?(?:(\d{1,4}) ?mo(?:nth)?s?)?$/i;

/** Reads whole days and weeks, or whole months and years. Any other text is a fixed period, or none. */
export function readCalendarInterval(
  typed: string,
): Omit<CalendarIntervalSpec, 'start'> | undefined {
  const text = tidyText(typed);
  const read = (form: RegExp, large: CalendarUnit, size: number, small: CalendarUnit) => {
    const [, whole = 0, rest = 0] = form.exec(text) ?? [];
    if (Number(rest) > 0) return { interval: Number(whole) * size + Number(rest), unit: small };
    return Number(whole) > 0 ? { interval: Number(whole), unit: large } : undefined;
  };
  return read(DAYS, 'week', 7, 'day') ?? read(WHOLE_MONTHS, 'year', 12, 'month');
}

/** Days or months from a start, at its time of day. A month that lacks its day has the last instead. */
export class CalendarInterval implements Recurrence {
  readonly isFixedTime = true;
  readonly spec: CalendarIntervalSpec;
  /** The interval in days or in months. The other is zero. */
  private readonly days: number;
  private readonly months: number;

  constructor({ interval, unit, start }: CalendarIntervalSpec) {
    this.spec = { interval, unit, start };
    this.days = interval * { day: 1, week: 7, month: 0, year: 0 }[unit];
    this.months = interval * { day: 0, week: 0, month: 1, year: 12 }[unit];
  }

  get expression(): string {
    return `every ${this.spec.interval}${SYMBOLS[this.spec.unit]}`;
  }

  get key(): string {
    return `every ${this.months}mo ${this.days}d ${this.spec.start}`;
  }

  identityIn(zone: Zone): string {
    return `${this.key} ${zone.canonicalName}`;
  }

  firstFrom(instant: number, offset: number): number {
    const { days, months } = this;
    const { start } = this.spec;
    const from = Math.max(instant + offset, start);
    if (days > 0) return start + Math.ceil((from - start) / (days * DAY)) * days * DAY - offset;
    const passed = Math.floor((monthOf(from) - monthOf(start)) / months) * months;
    const latest = addMonths(start, passed);
    return (latest >= from ? latest : addMonths(start, passed + months)) - offset;
  }

  describe(): string {
    const { interval, unit, start } = this.spec;
    const date = new Date(start);
    const day = date.getUTCDate();
    const when = {
      day: '',
      week: ` on ${WEEKDAYS[date.getUTCDay()]}`,
      month: ` on the ${ordinal(day)}${day > 28 ? ' or the last day of a shorter month' : ''}`,
      year: ` on ${day} ${MONTHS[date.getUTCMonth()]}`,
    };
    return sentence([every(interval, unit) + when[unit], `at ${formatTimeOfDay(start)}`]);
  }
}

function addMonths(wallTime: number, months: number): number {
  const month = monthOf(wallTime) + months;
  const sameDay = Date.UTC(1970, month, new Date(wallTime).getUTCDate());
  return Math.min(sameDay, Date.UTC(1970, month + 1, 0)) + wallTime - startOfDay(wallTime);
}
