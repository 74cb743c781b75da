const DAY = 86_400_000;
const CODES = ['SU', 'MO', 'TU', 'WE', 'TH', 'FR', 'SA'];
const TEN_YEARS_IN_WEEKS = 522;

/** A rule that no other tenant has. It began about ten years before `at`, which is one of its times. */
export function ruleOf(tenant: number, at: Date): { rrule: string; startAt: string } {
  const choice = Math.floor(tenant / 6);
  const interval = 1 + (choice % 4);
  const [day, month, weekday] = [at.getUTCDate(), at.getUTCMonth() + 1, CODES[at.getUTCDay()]];
  const nth = Math.ceil(day / 7);
  const weekdays = CODES.filter((code, index) => code === weekday || (choice >> index) % 2 === 1);
  const rule = [
    `DAILY;INTERVAL=${interval}`,
    `WEEKLY;INTERVAL=${interval};BYDAY=${weekdays}`,
    `MONTHLY;BYMONTHDAY=${day},${1 + (choice % 31)}`,
    `MONTHLY;BYDAY=${nth}${weekday},-1${CODES[choice % 7]}`,
    `MONTHLY;BYDAY=${weekday};BYSETPOS=${nth},-${interval}`,
    `YEARLY;BYMONTH=${month},${1 + (choice % 12)};BYMONTHDAY=${day},${1 + (choice % 31)}`,
  ][tenant % 6];
  const until = new Date(
    at.getTime() + (400 + (choice % 1000)) * DAY + tenant * 1000,
  ).toISOString();
  const weeks = Math.ceil(TEN_YEARS_IN_WEEKS / interval) * interval;
  return {
    rrule: `FREQ=${rule};UNTIL=${until.replace(/[-:]|\.\d+/g, '')}`,
    startAt: new Date(at.getTime() - weeks * 7 * DAY).toISOString().slice(0, 19),
  };
}
