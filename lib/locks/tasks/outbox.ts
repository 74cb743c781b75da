import { SECOND } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import type { Receiver } from '../store-session.js';
import type { Change } from '../stored-record.js';
import type { RecordDraft } from './record-draft.js';
import type { RunEnd } from './run-history.js';
import type { TaskLedger } from './task-ledger.js';
import type { RunLease } from './task-lock.js';
import type { RunHolder, TaskRecord } from './task-record.js';

const RETRY_MS = SECOND;

/** The writes that end a task's runs. They leave on `send`, and again after an outage. */
export class Outbox {
  private unsent: Errand[] | undefined;
  private inFlight = 0;
  private waiters: (() => void)[] | undefined;

  constructor(readonly ledger: TaskLedger) {}

  addToHistory(run: RunHolder, end: RunEnd): void {
    this.add(new HistoryWrite(this, run, end));
  }

  /** `onTried` is called once the store has freed the lock, or has failed to. */
  addRelease(lease: RunLease, end: RunEnd, onTried?: () => void): void {
    const release = new Release(this, lease, end.status === 'succeeded', onTried);
    this.ledger.runtime.workload.begin(release);
    this.add(release);
  }

  send(): void {
    const { unsent } = this;
    if (!unsent) return;
    this.unsent = undefined;
    this.inFlight += unsent.length;
    for (const errand of unsent) errand.send();
  }

  /** Sends, and resolves once the store has answered or failed to, if there is anything to send. */
  flush(): Promise<void> | undefined {
    this.send();
    if (this.inFlight === 0) return undefined;
    return new Promise((resolve) => (this.waiters ??= []).push(resolve));
  }

  settle(errand: Errand, error?: unknown): void {
    if (hasCode(error, 'STORE_UNAVAILABLE')) {
      if (!this.unsent) this.ledger.runtime.clock.setTimer(() => this.send(), RETRY_MS);
      this.add(errand);
    }
    if (--this.inFlight > 0) return;
    this.waiters?.forEach((wake) => wake());
    this.waiters = undefined;
  }

  private add(errand: Errand): void {
    this.unsent = this.unsent ? [...this.unsent, errand] : [errand];
  }
}

interface Errand {
  send(): void;
}

class HistoryWrite implements Errand, Receiver<void> {
  constructor(
    private readonly outbox: Outbox,
    private readonly run: RunHolder,
    private readonly end: RunEnd,
  ) {}

  send(): void {
    const { ledger } = this.outbox;
    const ttlMs = ledger.ttlMs(undefined, ledger.record.answeredAt);
    ledger.history.add(this.run, this.end, ttlMs, this);
  }

  receive(): void {
    this.outbox.settle(this);
  }

  fail(error: unknown): void {
    this.outbox.settle(this, error);
  }
}

class Release implements Errand, Change<TaskRecord> {
  readonly readsFirst = false;
  /** Its place in the workload, so that shutdown waits for it. */
  slot = -1;
  private readonly run: RunHolder;
  private readonly fencingToken: number;
  private draft: RecordDraft | undefined = undefined;

  constructor(
    private readonly outbox: Outbox,
    lease: RunLease,
    private readonly hasSucceeded: boolean,
    private readonly onTried: (() => void) | undefined,
  ) {
    this.run = lease.holder;
    this.fencingToken = lease.fencingToken;
  }

  send(): void {
    const { runtime, record } = this.outbox.ledger;
    runtime.workload.begin(this);
    record.submit(this);
  }

  decide(record: TaskRecord | undefined, now: number): TaskRecord {
    this.draft = this.outbox.ledger.draft(record, now);
    this.draft.finish(this.run, this.fencingToken, this.hasSucceeded);
    return this.draft.record;
  }

  succeed(): void {
    const { ledger } = this.outbox;
    ledger.runtime.owners.active.delete(this.run.owner);
    ledger.accept(this.draft!);
    this.end();
  }

  fail(error: unknown): void {
    this.end(error);
  }

  private end(error?: unknown): void {
    this.outbox.settle(this, error);
    this.outbox.ledger.runtime.workload.end(this);
    this.onTried?.();
  }
}
