import { formatInZone } from '../calendar/typed-dates.js';
import type { Zone } from '../calendar/zone-offsets.js';
import { readZone } from '../calendar/zone.js';
import type { Flags, Invocation } from './invocation.js';

export type Cell = string | number;

export async function drawTable(head: string[], rows: Cell[][]): Promise<string> {
  const { default: Table } = await import('cli-table3');
  const table = new Table({ head, style: { head: [], border: [] } });
  table.push(...rows);
  return table.toString();
}

/** Prints `rows` as JSON if that is asked for, and otherwise as `draw` has them, or else `ifEmpty`. */
export async function printRows<Row>(
  { terminal, flags }: Invocation,
  rows: Row[],
  ifEmpty: string,
  draw: (rows: Row[]) => string | Promise<string>,
): Promise<void> {
  if (flags.json) terminal.print(JSON.stringify(rows, null, 2));
  else terminal.print(rows.length === 0 ? ifEmpty : await draw(rows));
}

/** A cell of several lines, without those that are blank. */
export function lines(...texts: (string | false | null | undefined)[]): string {
  return texts.filter(Boolean).join('\n');
}

/** For text that a tenant may have chosen, which must not steer the terminal. */
export function printable(text: string): string {
  const escape = (control: string): string =>
    `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return text.replace(/\p{Cc}/gu, escape);
}

/** The zone in which times are shown. */
export function zoneOf({ timezone = 'UTC' }: Flags): Zone {
  return readZone(timezone);
}

export function timeIn(zone: Zone, instant: string | number): string {
  return formatInZone(new Date(instant).getTime(), zone);
}
