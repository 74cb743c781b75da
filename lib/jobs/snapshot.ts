import { naming, SchedulingError } from '../support/errors.js';
import { messageOf } from '../support/text.js';

/** Deeper than this is left to JSON, which reports a cycle properly. */
const DEEPEST = 24;

/** A copy of a job's data, which is refused if BullMQ could not store it. */
export function payloadOf(jobName: string, data: unknown): unknown {
  return naming(`The job "${jobName}"`, () => snapshot(data));
}

/** A copy with the same JSON form, several times faster than going through JSON. */
export function snapshot(value: unknown, depth = 0): unknown {
  if (typeof value === 'bigint') return throughJson(value);
  if (typeof value !== 'object' || value === null) return value;
  if (depth > DEEPEST || 'toJSON' in value) return throughJson(value);
  if (Array.isArray(value)) return value.map((item) => snapshot(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return throughJson(value);
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) {
    const type = typeof copy[key];
    if (type === 'object' || type === 'bigint') copy[key] = snapshot(copy[key], depth + 1);
  }
  return copy;
}

function throughJson(value: object | bigint): unknown {
  try {
    const json = JSON.stringify(value) as string | undefined;
    return json === undefined ? undefined : JSON.parse(json);
  } catch (cause) {
    throw new SchedulingError(
      'INVALID_DISPATCH',
      `Its data cannot be stored as JSON (${messageOf(cause).split('\n', 1)[0]}). ` +
        `Dispatch plain values, such as the id of a record.`,
      { cause },
    );
  }
}
