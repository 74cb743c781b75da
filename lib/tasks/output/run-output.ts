import type { TaskContext } from '../run/task-context.js';
import type { OutputFile } from './output-file.js';
import { Tail } from './tail.js';

/** How much of the output hooks and mail get. */
export const TAIL_BYTES = 64_000;
/** How much of it `storeOutput()` keeps. */
export const STORED_BYTES = 8000;

/** Takes in what one run writes. */
export class RunOutput {
  readonly tail = new Tail(TAIL_BYTES);

  constructor(readonly file: OutputFile | undefined) {}

  readonly write: TaskContext['write'] = async (data) => {
    // Bytes are copied too, so that the caller can use its buffer again.
    const chunk = ArrayBuffer.isView(data) ? Buffer.from(data) : Buffer.from(String(data));
    this.tail.add(chunk);
    await this.file?.write(chunk);
  };
}
