import type { Outbox } from '../../locks/tasks/outbox.js';
import { inSlices } from './bulk.js';

/**
 * While a crowd of tasks is being started, holds back the writes of those that have already ended.
 * Otherwise the last to start would wait for the history and release of all the others.
 */
export class Rush {
  private held: Outbox[] | undefined;

  begin(): void {
    this.held ??= [];
  }

  send(outbox: Outbox): void {
    if (this.held) this.held.push(outbox);
    else outbox.send();
  }

  async end(): Promise<void> {
    const { held = [] } = this;
    this.held = undefined;
    await inSlices(held, (slice) => slice.forEach((outbox) => outbox.send()));
  }
}
