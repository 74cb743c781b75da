import { stripVTControlCharacters } from 'node:util';

/** Every control character but the line feed and the tab. */
const UNPRINTABLE = /[^\P{Cc}\n\t]/gu;

/** Text without colours and control characters, which a page shows as boxes and a terminal obeys. */
export function cleanText(text: string): string {
  return stripVTControlCharacters(text).replace(/\r\n?/g, '\n').replace(UNPRINTABLE, '');
}

/** `cleanText` for output. Of a line that was drawn again, as a progress bar is, the last form stays. */
export function cleanOutput(output: string): string {
  const lastForm = (line: string): string => line.split('\r').findLast(Boolean) ?? '';
  return cleanText(stripVTControlCharacters(output).split('\n').map(lastForm).join('\n'));
}

/** The start of a text, cleaned, with a mark that says how much is left out. */
export function cleanStart(text: string, longest: number): string {
  if (text.length <= longest) return cleanText(text);
  const start = text.slice(0, longest).replace(/\p{Cs}$/u, '');
  return `${cleanText(start)} [${text.length - start.length} more characters are left out]`;
}
