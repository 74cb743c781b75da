import { constants, createWriteStream, type WriteStream } from 'node:fs';
import { mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { finished } from 'node:stream/promises';
import { ignore } from '../../support/contain.js';
import { SchedulingError } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';

/** Where a task's output goes. */
export interface OutputTarget {
  readonly path: string;
  readonly append: boolean;
}

/** One run's handle on an output file. It reports its first failure, and then drops the rest. */
export class OutputFile {
  /** Resolves when everything written so far is in the file. */
  flushed: Promise<void> = Promise.resolve();

  private constructor(private readonly stream: WriteStream) {}

  static async open(
    { path, append }: OutputTarget,
    report: (error: Error) => void,
  ): Promise<OutputFile | undefined> {
    const fail = (cause: unknown): undefined => {
      const message = `The output could not be written to ${path}: ${messageOf(cause)}`;
      report(new SchedulingError('OUTPUT_FAILED', message, { cause }));
    };
    // Always O_APPEND: a run whose file a later run has emptied would otherwise leave a hole.
    const { O_WRONLY, O_CREAT, O_APPEND, O_TRUNC } = constants;
    try {
      await mkdir(dirname(path), { recursive: true });
      const fd = await open(path, O_WRONLY | O_CREAT | O_APPEND | (append ? 0 : O_TRUNC));
      return new OutputFile(createWriteStream(path, { fd }).on('error', fail));
    } catch (error) {
      return fail(error);
    }
  }

  /** Resolves when there is room for more. */
  async write(chunk: Buffer): Promise<void> {
    const { stream } = this;
    if (!stream.writable) return;
    this.flushed = new Promise((resolve) => stream.write(chunk, () => resolve()));
    if (stream.writableNeedDrain) await this.flushed;
  }

  close(): Promise<void> {
    return finished(this.stream.end()).catch(ignore);
  }
}
