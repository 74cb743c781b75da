import * as fs from 'node:fs';

/** Where a line lies in its file, in bytes. */
export interface Span {
  readonly start: number;
  readonly length: number;
}

const NEWLINE = 0x0a;
/** More than the longest line, which is a value of 300 kB with every character escaped. */
const READ_BYTES = 4 * 1024 * 1024;

/** A file of JSON lines that several processes append to, and each reads in the same order. */
export class LogFile<Line> {
  private readonly descriptor: number;
  private readUpTo = 0;

  /** Throws if there is no such file. */
  constructor(private readonly path: string) {
    this.descriptor = fs.openSync(path, fs.constants.O_RDWR | fs.constants.O_APPEND);
  }

  get isDeleted(): boolean {
    return fs.fstatSync(this.descriptor).nlink === 0;
  }

  /** How many bytes have been read. */
  get size(): number {
    return this.readUpTo;
  }

  /** One write, so that lines never mix. The first newline ends a line that was cut short. */
  append(line: Line): void {
    const bytes = Buffer.from(`\n${JSON.stringify(line)}\n`);
    if (fs.writeSync(this.descriptor, bytes) < bytes.length) {
      throw new Error(`Only part of a change was written to ${this.path}. Is the disk full?`);
    }
  }

  /** The whole lines that have not been read yet. */
  *unread(): Generator<[Line, Span]> {
    const { size } = fs.fstatSync(this.descriptor);
    while (this.readUpTo < size) {
      const offset = this.readUpTo;
      const bytes = this.bytesAt({ start: offset, length: Math.min(size - offset, READ_BYTES) });
      let start = 0;
      for (let end; (end = bytes.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
        this.readUpTo = offset + end + 1;
        const line = end > start ? parse<Line>(bytes.toString('utf8', start, end)) : undefined;
        if (line) yield [line, { start: offset + start, length: end - start }];
      }
      if (start > 0) continue;
      // Either a line is still being written, or a power failure left a long stretch of zeros.
      if (bytes.length < READ_BYTES) return;
      this.readUpTo += READ_BYTES;
    }
  }

  lineAt(span: Span): Line {
    return JSON.parse(this.bytesAt(span).toString()) as Line;
  }

  close(): void {
    fs.closeSync(this.descriptor);
  }

  private bytesAt({ start, length }: Span): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, fs.readSync(this.descriptor, bytes, 0, length, start));
  }
}

/** A line that was cut short is no JSON, and its writer never reported success. */
function parse<Line>(text: string): Line | undefined {
  try {
    return JSON.parse(text) as Line;
  } catch {
    return undefined;
  }
}
