import type { Runtime } from '../../coordination/runtime.js';
import type { Timer } from '../../support/clock.js';
import { MINUTE } from '../../support/duration.js';
import type { Log } from '../../support/log.js';

const LINES_A_MINUTE = 20;

/** The log of one handler, all of whose schedules may have the same to say after downtime. */
export class BoundedLog implements Log {
  private lines = 0;
  private timer: Timer | undefined;

  constructor(
    private readonly runtime: Pick<Runtime, 'clock' | 'log' | 'workload'>,
    private readonly handler: string,
  ) {}

  log(message: string): void {
    if (this.admit()) this.runtime.log.log(message);
  }

  warn(message: string): void {
    if (this.admit()) this.runtime.log.warn(message);
  }

  error(message: string, stack?: string): void {
    if (this.admit()) this.runtime.log.error(message, stack);
  }

  private admit(): boolean {
    const { clock, workload } = this.runtime;
    if (this.lines === 0) {
      this.timer = clock.setTimer(this.sumUp, MINUTE);
      workload.stopping.addEventListener('abort', this.sumUp);
    }
    return ++this.lines <= LINES_A_MINUTE;
  }

  private readonly sumUp = (): void => {
    const { log, workload } = this.runtime;
    const leftOut = this.lines - LINES_A_MINUTE;
    this.lines = 0;
    this.timer?.cancel();
    workload.stopping.removeEventListener('abort', this.sumUp);
    if (leftOut <= 0) return;
    log.warn(
      `${leftOut} more lines about schedules of "${this.handler}" were left out of the log. ` +
        `The events and each schedule's history have them.`,
    );
  };
}
