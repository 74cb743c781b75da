/** Deeper than this is left to JSON, which reports a cycle properly. */
const DEEPEST = 24;

/** A copy with the same JSON form, several times faster than going through JSON. */
export function snapshot(value: unknown, depth = 0): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (depth > DEEPEST || 'toJSON' in value) return throughJson(value);
  if (Array.isArray(value)) return value.map((item) => snapshot(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return throughJson(value);
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) {
    if (typeof copy[key] === 'object') copy[key] = snapshot(copy[key], depth + 1);
  }
  return copy;
}

function throughJson(value: object): unknown {
  const json = JSON.stringify(value) as string | undefined;
  return json === undefined ? undefined : JSON.parse(json);
}
