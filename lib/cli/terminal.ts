import { createInterface } from 'node:readline';
import { inspect } from 'node:util';
import { ignore } from '../support/contain.js';
import { messageOf } from '../support/text.js';

const ERASE_LINE = '\r\x1b[K';

/** The process's output and exit. */
export class Terminal {
  private readonly writeOut = process.stdout.write.bind(process.stdout);
  private status: string | undefined;

  // A reader that goes away, as `head` does, must not crash a run.
  constructor() {
    process.stdout.on('error', ignore);
    process.stderr.on('error', ignore);
  }

  /** Whether stdout is a screen on which a line can be drawn again. */
  get isInteractive(): boolean {
    return process.stdout.isTTY && process.env.TERM !== 'dumb';
  }

  print(text: string): void {
    this.clearStatus();
    this.writeOut(`${text}\n`);
  }

  /** Draws a line in place of the last such line. It needs `isInteractive`. */
  showStatus(text: string): void {
    // A line that wrapped could not be erased.
    this.status = text.slice(0, (process.stdout.columns || Infinity) - 1);
    this.writeOut(`${ERASE_LINE}${this.status}`);
  }

  /** For remarks that are no part of the command's answer. */
  warn(text: string): void {
    this.clearStatus();
    process.stderr.write(`${text}\n`);
  }

  /** With no person at the other end, the answer is no. */
  async confirm(question: string): Promise<boolean> {
    const { stdin: input, stdout } = process;
    if (!input.isTTY || !stdout.isTTY) return false;
    this.writeOut(`${question} [y/N] `);
    for await (const answer of createInterface({ input })) return /^\s*y(es)?\s*$/i.test(answer);
    return false;
  }

  /** Our own errors say all in their message. The app's need their stack. */
  printError(error: unknown): void {
    const name = (error as Error | undefined)?.name;
    const isOurs = name === 'SchedulingError' || name === 'UnknownTaskError';
    this.warn(isOurs ? `error: ${messageOf(error)}` : inspect(error));
  }

  /** Sends whatever the app logs to stderr, which leaves stdout to `print`. */
  reserveStdout(): void {
    process.stdout.write = process.stderr.write.bind(process.stderr);
  }

  /** Ends the process whatever the app has left open, once a pipe has taken all the output. */
  async exit(code: number): Promise<never> {
    await new Promise((flushed) => this.writeOut('', flushed));
    await new Promise((flushed) => process.stderr.write('', flushed));
    return process.exit(code);
  }

  private clearStatus(): void {
    if (this.status !== undefined) this.writeOut(ERASE_LINE);
    this.status = undefined;
  }
}
