import { inspect } from 'node:util';
import { ignore } from '../support/contain.js';
import { messageOf } from '../support/text.js';

/** The process's output and exit. */
export class Terminal {
  private readonly writeOut = process.stdout.write.bind(process.stdout);

  // A reader that goes away, as `head` does, must not crash a run.
  constructor() {
    process.stdout.on('error', ignore);
    process.stderr.on('error', ignore);
  }

  print(text: string): void {
    this.writeOut(`${text}\n`);
  }

  /** For remarks that are no part of the command's answer. */
  warn(text: string): void {
    process.stderr.write(`${text}\n`);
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
}
