const MOST_NAMED = 20;

/** A list for a log line, which names the first few items and counts the rest. */
export function listOf(items: readonly string[]): string {
  const distinct = [...new Set(items)];
  const rest = distinct.length - MOST_NAMED;
  return distinct.slice(0, MOST_NAMED).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
