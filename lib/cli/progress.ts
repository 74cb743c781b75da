import type { Clock } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import type { Terminal } from './terminal.js';

const BAR_WIDTH = 20;
/** Keeps a log short, however fast the work goes. */
const LINE_INTERVAL_MS = 5 * SECOND;

/** One line that is drawn again on a screen, and a line now and then in a pipe or file. */
export class ProgressDisplay {
  private last: { line: string; obstacle: string | undefined; at: number } | undefined;

  constructor(
    private readonly terminal: Terminal,
    private readonly clock: Clock,
  ) {}

  /** `share` is from 0 to 1, and `obstacle` says what the work waits for. */
  update(share: number, text: string, obstacle?: string): void {
    const { terminal, last } = this;
    const line = obstacle ? `${text} (waiting: ${obstacle})` : text;
    if (terminal.isInteractive) {
      const bar = '#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
      return terminal.showStatus(`[${bar}] ${line}`);
    }
    const at = this.clock.monotonic();
    const isTooSoon = last && last.obstacle === obstacle && at - last.at < LINE_INTERVAL_MS;
    if (line === last?.line || isTooSoon) return;
    this.last = { line, obstacle, at };
    terminal.print(line);
  }
}
