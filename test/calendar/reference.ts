/** A slow, literal reading of the calendar rules. It shares no code with the library. */
const MINUTE = 60_000;
const DAY = 86_400_000;
const NAMES = 'SUN MON TUE WED THU FRI SAT'.split(' ');
const MONTHS = 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC'.split(' ');

/** The same few fields and months are asked about millions of times. */
function remembering<Key, Value>(compute: (key: Key) => Value) {
  const known = new Map<Key, Value>();
  return (key: Key) => known.get(key) ?? known.set(key, compute(key)).get(key)!;
}

const fieldsOf = remembering(
  (expression: string) =>
    expression
      .toUpperCase()
      .replaceAll('?', '*')
      .replace(new RegExp(NAMES.join('|'), 'g'), (name) => String(NAMES.indexOf(name)))
      .replace(new RegExp(MONTHS.join('|'), 'g'), (name) => String(MONTHS.indexOf(name) + 1))
      .split(' ') as [string, string, string, string, string],
);

const itemsOf = remembering((field: string) =>
  field.split(',').map((item) => {
    const [range, step] = item.split('/');
    return { ends: range === '*' ? undefined : range!.split('-').map(Number), step };
  }),
);

function inField(field: string, value: number, first: number, last: number) {
  return itemsOf(field).some(({ ends, step }) => {
    const [from, to] = ends ?? [first, last];
    const end = to ?? (step ? last : from!);
    return value >= from! && value <= end && (value - from!) % Number(step ?? 1) === 0;
  });
}

const datesFrom = remembering((firstDay: number) => {
  const dates = Array.from({ length: 31 }, (_, index) => new Date(firstDay + index * DAY));
  return dates.filter((date) => date.getUTCMonth() === dates[0]!.getUTCMonth());
});

function datesOfMonth(date: Date) {
  return datesFrom(Date.UTC(date.getUTCFullYear(), date.getUTCMonth()));
}

function isDayOfMonth(item: string, date: Date) {
  const day = date.getUTCDate();
  if (!/[LW]/.test(item)) return inField(item, day, 1, 31);
  const month = datesOfMonth(date);
  if (item === 'L') return day === month.length;
  const target = item === 'LW' ? month.length : parseInt(item);
  const [nearest] = month
    .filter((other) => other.getUTCDay() % 6 !== 0)
    .map((other) => other.getUTCDate())
    .sort((a, b) => Math.abs(a - target) - Math.abs(b - target));
  return target <= month.length && day === nearest;
}

function isDayOfWeek(item: string, date: Date) {
  const weekday = date.getUTCDay();
  if (!/[L#]/.test(item)) return inField(item, weekday, 0, 7) || inField(item, weekday || 7, 0, 7);
  const alike = datesOfMonth(date).filter((other) => other.getUTCDay() === parseInt(item) % 7);
  const chosen = item.endsWith('L') ? alike.at(-1) : alike[Number(item.at(-1)) - 1];
  return chosen?.getUTCDate() === date.getUTCDate();
}

/** Whether a five-field expression allows a wall time, given as if it were UTC. */
export function matches(expression: string, wallTime: number) {
  const date = new Date(wallTime);
  const [minute, hour, day, month, weekday] = fieldsOf(expression);
  if (!inField(minute, date.getUTCMinutes(), 0, 59)) return false;
  if (!inField(hour, date.getUTCHours(), 0, 23)) return false;
  if (!inField(month, date.getUTCMonth() + 1, 1, 12)) return false;
  const byDate = day.split(',').some((item) => isDayOfMonth(item, date));
  const byWeekday = weekday.split(',').some((item) => isDayOfWeek(item, date));
  return day === '*' || weekday === '*' ? byDate && byWeekday : byDate || byWeekday;
}

/** Each minute from two days before `around` to two days after, with what the clocks show. */
export function clockReadings(timeZone: string, around: number) {
  const format = new Intl.DateTimeFormat('sv', {
    timeZone,
    dateStyle: 'short',
    timeStyle: 'short',
  });
  return Array.from({ length: (4 * DAY) / MINUTE }, (_, index) => {
    const instant = around - 2 * DAY + index * MINUTE;
    return { instant, wallTime: Date.parse(`${format.format(instant).replace(' ', 'T')}Z`) };
  });
}

/** The readings at which a cron daemon, waking each minute, would run the expression. */
export function simulate(expression: string, readings: ReturnType<typeof clockReadings>) {
  const [minute, hour] = expression.split(' ');
  const hours = Array.from({ length: 24 }, (_, n) => n * 3_600_000);
  const isHourly = hours.every((time) => matches(`0 ${hour} * * *`, time));
  if (minute!.startsWith('*') || hour!.startsWith('*') || isHourly) {
    return readings.filter(({ wallTime }) => matches(expression, wallTime));
  }
  let unseen = readings[0]!.wallTime;
  return readings.filter(({ wallTime }) => {
    let isDue = false;
    for (; unseen <= wallTime; unseen += MINUTE) isDue ||= matches(expression, unseen);
    return isDue;
  });
}
