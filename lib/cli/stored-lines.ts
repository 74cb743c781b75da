import { SchedulingError } from '../support/errors.js';
import { messageOf } from '../support/text.js';

/** A line of a file that is not blank. */
export interface Line {
  /** From 1, as an editor counts. */
  readonly number: number;
  /** Of a line that is too long, only as much as shows that. */
  readonly bytes: Buffer;
  /** How many bytes of the file have been read with it. */
  readonly end: number;
}

const LONGEST_LINE_BYTES = 200_000;
const NEWLINE = 0x0a;

// It drops a byte order mark, and refuses what is not UTF-8 instead of changing it.
const decoder = new TextDecoder('utf-8', { fatal: true });

/** The lines of a stream in batches. Unlike `readline`, it holds no more than a limit of any line. */
export async function* linesOf(
  stream: AsyncIterable<Buffer>,
  batchSize: number,
): AsyncGenerator<Line[]> {
  let batch: Line[] = [];
  let rest: Buffer = Buffer.alloc(0);
  let [number, end] = [0, 0];
  const add = (bytes: Buffer): void => {
    number++;
    if (/\S/.test(bytes.toString())) batch.push({ number, bytes, end });
  };
  for await (const chunk of stream) {
    end += chunk.length;
    rest = Buffer.concat([rest.subarray(0, LONGEST_LINE_BYTES + 1), chunk]);
    for (let at = rest.indexOf(NEWLINE); at !== -1; at = rest.indexOf(NEWLINE)) {
      add(rest.subarray(0, at));
      rest = rest.subarray(at + 1);
      if (batch.length < batchSize) continue;
      yield batch;
      batch = [];
    }
  }
  add(rest);
  if (batch.length > 0) yield batch;
}

export function parseLine({ bytes }: Line): unknown {
  if (bytes.length > LONGEST_LINE_BYTES) {
    throw badLine(`It is longer than ${LONGEST_LINE_BYTES / 1000} kB`);
  }
  try {
    return JSON.parse(decoder.decode(bytes));
  } catch (error) {
    throw badLine(`It is not JSON in UTF-8 (${JSON.stringify(messageOf(error)).slice(1, -1)})`);
  }
}

function badLine(why: string): SchedulingError {
  return new SchedulingError('INVALID_OPTION', `${why}. Put one JSON object on each line.`);
}
