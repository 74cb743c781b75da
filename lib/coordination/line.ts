import { ignore } from '../support/contain.js';
import { MINUTE, SECOND } from '../support/duration.js';
import { keyBeside } from './keys.js';
import type { LockRecord } from './lock-record.js';
import { encodeRecord, type Versioned } from './record-format.js';
import { type Reading, type RecordKind, requireReadable, StoredRecord } from './stored-record.js';

/** One caller's place in line. */
export interface Ticket {
  readonly owner: string;
  /** When the caller arrived, on the store's clock. */
  readonly since: number;
}

/** The first tickets of one process, which alone writes them. */
interface TicketRecord extends Versioned<1> {
  readonly until: number;
  readonly tickets: readonly Ticket[];
}

/** The processes that have waited lately. It changes only when one more begins to. */
interface LineRecord extends Versioned<1> {
  readonly processes: readonly { readonly id: string; readonly until: number }[];
}

/** A waiter that dies holds up the line for this long at most. */
const TICKET_MS = 2 * SECOND;
const MEMBERSHIP_MS = MINUTE;

const ticketKind: RecordKind<TicketRecord> = { version: 1, ttlMs: () => TICKET_MS };
const lineKind: RecordKind<LineRecord> = { version: 1, ttlMs: () => MEMBERSHIP_MS };

/**
 * Who waits for one lock, across the cluster. Each process writes its tickets under a key of its
 * own, so a waiter far from the store has no race to lose, and none disturbs the holder.
 */
export class Line {
  private readonly record: StoredRecord<LineRecord>;
  /** The tickets of each process in the line, in its order. Ours are not read back. */
  private processes = new Map<string, StoredRecord<TicketRecord> | undefined>();
  private posted: TicketRecord | undefined;

  constructor(
    private readonly lock: StoredRecord<LockRecord>,
    private readonly processId: string,
  ) {
    this.record = new StoredRecord(lock.session, keyBeside(lock.key, 'line'), lineKind);
  }

  /** Reads the lock and everybody's tickets, in one round trip unless a process has joined. */
  async refresh(): Promise<void> {
    const known = this.processes;
    // While this process is joining, the record does not remember a read, and would show nobody.
    const [line] = await this.read([this.record, this.lock, ...known.values()]);
    const ids = (line as LineRecord | undefined)?.processes.map(({ id }) => id) ?? [];
    // Another refresh may have begun to read a newcomer's tickets meanwhile, and will count on them.
    const { processes } = this;
    this.processes = new Map(ids.map((id) => [id, processes.get(id) ?? this.ticketsOf(id)]));
    const added = ids.filter((id) => id !== this.processId && !known.has(id));
    if (added.length > 0) await this.read(added.map((id) => this.processes.get(id)));
  }

  /** How many callers of other processes were last seen waiting, and had arrived before `since`. */
  countAhead(since = Infinity): number {
    const served = this.lock.value?.holder?.owner;
    let count = 0;
    // Callers that arrived at one instant go in the order in which their processes joined.
    let winsTies = true;
    for (const record of this.processes.values()) {
      if (!record) winsTies = false;
      if (!record?.value || record.value.until <= record.answeredAt) continue;
      const isAhead = (ticket: Ticket): boolean =>
        ticket.owner !== served && (ticket.since < since || (ticket.since === since && winsTies));
      count += record.value.tickets.filter(isAhead).length;
    }
    return count;
  }

  /** Shows this process's tickets to the others, and keeps them alive. A failure costs only order. */
  post(tickets: readonly Ticket[]): void {
    const { session } = this.lock;
    const now = session.now();
    // The last read may have shown that the store has lost our place in the line.
    if (tickets.length > 0) this.join(now);
    if (this.isPosted(tickets, now)) return;
    this.posted = { v: 1, until: Math.floor(now) + TICKET_MS, tickets };
    const text = encodeRecord(ticketKind, this.posted, now);
    session.write(this.keyOf(this.processId), text, TICKET_MS).catch(ignore);
  }

  private isPosted(tickets: readonly Ticket[], now: number): boolean {
    const { until = 0, tickets: shown = [] } = this.posted ?? {};
    const isSame =
      shown.length === tickets.length &&
      shown.every(({ owner }, index) => owner === tickets[index]!.owner);
    return isSame && (tickets.length === 0 || until - now > TICKET_MS * 0.75);
  }

  private join(now: number): void {
    const { record, processId: id } = this;
    const own = record.value?.processes.find((process) => process.id === id);
    if (record.isBusy || (own && own.until - now > MEMBERSHIP_MS / 2)) return;
    const withUs = (line: LineRecord | undefined, now: number): LineRecord => {
      const others = line?.processes.filter((other) => other.id !== id && other.until > now) ?? [];
      const until = Math.floor(now) + MEMBERSHIP_MS;
      return { ...line, v: 1, processes: [...others, { id, until }] };
    };
    record.change(withUs).catch(ignore);
  }

  private async read(
    wanted: readonly (StoredRecord<Versioned> | undefined)[],
  ): Promise<Reading['values']> {
    const records = wanted.filter((record) => record !== undefined);
    const reading = await StoredRecord.readAll(this.lock.session, records);
    requireReadable(reading, records);
    return reading.values;
  }

  private ticketsOf(id: string): StoredRecord<TicketRecord> | undefined {
    if (id === this.processId) return undefined;
    return new StoredRecord(this.lock.session, this.keyOf(id), ticketKind);
  }

  private keyOf(processId: string): string {
    return `${this.record.key}:${processId}`;
  }
}
