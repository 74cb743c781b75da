import type { SwitchReading, Switches } from '../../locks/tasks/switches.js';
import { MINUTE } from '../../support/duration.js';

/** The minute that one crontab command is responsible for, on the clock of one store. */
export class CrontabMinute {
  /** Whether `interrupt` was called after the command started. */
  isInterrupted = false;
  private reading: Promise<SwitchReading> | undefined;

  private constructor(
    readonly switches: Switches,
    readonly start: number,
    private readonly launchedAt: number,
  ) {}

  /**
   * `launchedAt` is on this host's clock, as cron's own minutes are. Each of those stands for the
   * store's nearest minute. Going by the store's time after the boot would take one minute twice
   * and skip the next whenever the boot ends near the turn of a minute.
   */
  static async of(switches: Switches, launchedAt: number): Promise<CrontabMinute> {
    const { now } = await switches.read();
    const skew = now - switches.record.session.clock.now();
    const hostMinute = launchedAt - (launchedAt % MINUTE);
    const start = Math.round((hostMinute + skew) / MINUTE) * MINUTE;
    return new CrontabMinute(switches, start, launchedAt + skew);
  }

  /** Its last millisecond. */
  get end(): number {
    return this.start + MINUTE - 1;
  }

  now(): number {
    return this.switches.record.session.now();
  }

  /** Tasks that start together share one round trip. */
  read(): Promise<SwitchReading> {
    return (this.reading ??= this.readAfresh());
  }

  private async readAfresh(): Promise<SwitchReading> {
    try {
      const reading = await this.switches.read();
      this.isInterrupted ||= (reading.switches.interruptedAt ?? 0) > this.launchedAt;
      return reading;
    } finally {
      this.reading = undefined;
    }
  }
}
