/**
 * Names that one version of `Intl` gives as a zone's own and another as an alias, each with the name
 * that IANA gives the zone today.
 */
const ALIASES = new Map([
  ['Africa/Asmera', 'Africa/Asmara'],
  ['America/Buenos_Aires', 'America/Argentina/Buenos_Aires'],
  ['America/Catamarca', 'America/Argentina/Catamarca'],
  ['America/Coral_Harbour', 'America/Atikokan'],
  ['America/Cordoba', 'America/Argentina/Cordoba'],
  ['America/Godthab', 'America/Nuuk'],
  ['America/Indianapolis', 'America/Indiana/Indianapolis'],
  ['America/Jujuy', 'America/Argentina/Jujuy'],
  ['America/Louisville', 'America/Kentucky/Louisville'],
  ['America/Mendoza', 'America/Argentina/Mendoza'],
  ['Asia/Calcutta', 'Asia/Kolkata'],
  ['Asia/Choibalsan', 'Asia/Ulaanbaatar'],
  ['Asia/Katmandu', 'Asia/Kathmandu'],
  ['Asia/Rangoon', 'Asia/Yangon'],
  ['Asia/Saigon', 'Asia/Ho_Chi_Minh'],
  ['Atlantic/Faeroe', 'Atlantic/Faroe'],
  ['CET', 'Europe/Brussels'],
  ['CST6CDT', 'America/Chicago'],
  ['EET', 'Europe/Athens'],
  ['EST5EDT', 'America/New_York'],
  ['Europe/Kiev', 'Europe/Kyiv'],
  ['MET', 'Europe/Brussels'],
  ['MST7MDT', 'America/Denver'],
  ['PST8PDT', 'America/Los_Angeles'],
  ['Pacific/Enderbury', 'Pacific/Kanton'],
  ['Pacific/Ponape', 'Pacific/Pohnpei'],
  ['Pacific/Truk', 'Pacific/Chuuk'],
  ['WET', 'Europe/Lisbon'],
]);

/** The signs of these names are reversed: `Etc/GMT-3` is three hours ahead of UTC. */
const POSIX_OFFSET = /^Etc\/GMT([+-])(\d+)$/;

/** One name for all the names of a zone, given the one that `Intl` resolved. */
export function canonicalName(resolved: string): string {
  const [, sign, hours] = POSIX_OFFSET.exec(resolved) ?? [];
  if (hours !== undefined) return `${sign === '+' ? '-' : '+'}${hours.padStart(2, '0')}:00`;
  return ALIASES.get(resolved) ?? resolved;
}
