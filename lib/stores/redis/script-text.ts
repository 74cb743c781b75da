/** Lua without the spaces that only a reader needs. */
export function compact(script: string): string {
  return script.replace(/\n */g, ' ').replace(/ ?([,=+*~>]) ?/g, '$1');
}

/**
 * Frees NUL and \x01 for the script's own use. JSON holds neither, so records stay readable.
 * Escaped texts sort as the originals do.
 */
export function escape(value: string): string {
  if (!value.includes('\0') && !value.includes('\x01')) return value;
  return value.replaceAll('\x01', '\x011').replaceAll('\0', '\x010');
}

export function unescape(stored: string): string {
  if (!stored.includes('\x01')) return stored;
  return stored.replaceAll('\x010', '\0').replaceAll('\x011', '\x01');
}
