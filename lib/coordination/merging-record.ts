import type { Versioned } from './record-format.js';
import { type Decide, StoredRecord } from './stored-record.js';

interface Change<T> {
  readonly decide: Decide<T, unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** A record that many callers of one process change at once. They share a round trip. */
export class MergingRecord<T extends Versioned> extends StoredRecord<T> {
  private waiting: Change<T>[] = [];
  private isSending = false;

  /** Like `update`, together with every change that arrives while another is on its way. */
  merge<Result>(decide: Decide<T, Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ decide, resolve, reject });
      if (!this.isSending) void this.sendAll();
    });
  }

  /** Resolves once `value` is no older than this call. */
  refresh(): Promise<void> {
    return this.merge(() => ({ result: undefined }));
  }

  private async sendAll(): Promise<void> {
    this.isSending = true;
    while (this.waiting.length > 0) {
      const changes = this.waiting;
      this.waiting = [];
      try {
        const results = await this.update(inTurn(changes));
        changes.forEach(({ resolve }, index) => resolve(results[index]));
      } catch (error) {
        for (const { reject } of [...changes, ...this.waiting.splice(0)]) reject(error);
      }
    }
    this.isSending = false;
  }
}

function inTurn<T>(changes: readonly Change<T>[]): Decide<T, unknown[]> {
  return (record, now, askedAt) => {
    let next: T | undefined;
    const result = changes.map(({ decide }) => {
      const decision = decide(next ?? record, now, askedAt);
      next = decision.next ?? next;
      return decision.result;
    });
    return { next, result };
  };
}
