import { keyBeside } from '../../coordination/keys.js';
import { MergingRecord } from '../../coordination/merging-record.js';
import type { OwnerIds } from '../../coordination/owner-ids.js';
import {
  decodeRecord,
  type RecordFormat,
  type Versioned,
} from '../../coordination/record-format.js';
import type { StoreSession } from '../../coordination/store-session.js';
import type { RecordKind } from '../../coordination/stored-record.js';
import { chunks } from '../../stores/shared/chunks.js';
import { ignore } from '../../support/contain.js';
import { DAY, MINUTE } from '../../support/duration.js';
import {
  emptyLine,
  isEmpty,
  joined,
  left,
  type LineRecord,
  needsPage,
  PAGE_SIZE,
  pagesToWrite,
  shows,
  withPageRead,
  withPagesWritten,
} from './line-record.js';
import { type Entry, type Ticket, ticketsOf } from './tickets.js';

interface Page extends Versioned<1> {
  readonly entries: readonly Entry[];
}

/** A line that expires is built again from the queue, so this only bounds what is left behind. */
export const KEEP_LINE_MS = 90 * DAY;
/** How many jobs at the front can be called at once. */
const MOST_CALLED = 64;
const MOST_JOINING = 4 * PAGE_SIZE;

const lineKind: RecordKind<LineRecord> = {
  version: 1,
  ttlMs: (line) => (isEmpty(line) ? MINUTE : KEEP_LINE_MS),
};
const pageFormat: RecordFormat<Page> = { version: 1 };

/** The jobs that wait for the same thing, in order. A change costs the same however many they are. */
export class JobLine {
  private readonly record: MergingRecord<LineRecord>;
  /** The jobs whose leaving is on its way to the store. */
  private leaving: readonly Ticket[] = [];
  private paging: Promise<void> | undefined;

  constructor(
    private readonly session: StoreSession,
    readonly key: string,
    /** Whether a job keeps its place until it has finished, and not only until it starts. */
    readonly isOrdered: boolean,
    private readonly owners: OwnerIds,
  ) {
    this.record = new MergingRecord(session, key, lineKind);
  }

  /** This and the other getters go by what was last seen. */
  get isEmpty(): boolean {
    return isEmpty(this.record.value);
  }

  get isBusy(): boolean {
    return this.record.isBusy;
  }

  get length(): number {
    return this.record.value?.length ?? 0;
  }

  get lastMove(): string | undefined {
    return this.record.value?.lastMove;
  }

  /** The first few jobs, which alone can leave. */
  front(count = MOST_CALLED): Ticket[] {
    const { leaving } = this;
    const tickets = ticketsOf(this.record.value?.front ?? [], count + leaving.length);
    return tickets.filter((ticket) => !leaving.includes(ticket)).slice(0, count);
  }

  shows(ticket: Ticket): boolean {
    return this.record.value !== undefined && shows(this.record.value, ticket);
  }

  async refresh(): Promise<void> {
    await this.record.refresh();
    if (this.needsPage) await this.fillFront();
  }

  async join(entries: readonly Entry[]): Promise<void> {
    for (const part of chunks(entries, MOST_JOINING)) {
      await this.change((line) => joined(line, part));
      // Until this succeeds the record is only larger than it need be.
      this.paging ??= this.writePages()
        .catch(ignore)
        .finally(() => (this.paging = undefined));
      await this.paging;
    }
  }

  /** This process sees them gone at once. The store is not told before `after` has resolved. */
  async leave(tickets: readonly Ticket[], after?: Promise<void>): Promise<void> {
    this.leaving = [...this.leaving, ...tickets];
    try {
      if (after) await after;
      await this.change((line) => left(line, tickets, this.owners.next()));
    } finally {
      this.leaving = this.leaving.filter((ticket) => !tickets.includes(ticket));
    }
    if (this.needsPage) await this.fillFront();
  }

  /** Every job in the line. */
  async readAll(): Promise<Ticket[]> {
    await this.record.refresh();
    const line = this.record.value;
    if (!line) return [];
    const positions = [];
    for (let from = line.pagesFrom; from < line.backFrom; from += PAGE_SIZE) positions.push(from);
    const pages = await this.readPages(line, positions);
    return ticketsOf([...line.front, ...pages.flatMap((page) => page ?? []), ...line.back]);
  }

  private get needsPage(): boolean {
    return this.record.value !== undefined && needsPage(this.record.value);
  }

  private change(edit: (line: LineRecord) => LineRecord): Promise<void> {
    return this.record.merge((stored) => {
      const line = isEmpty(stored) ? emptyLine(this.owners.next()) : stored;
      const next = edit(line);
      return { next: next === line ? undefined : next, result: undefined };
    });
  }

  private async writePages(): Promise<void> {
    const seen = this.record.value;
    const pages = seen ? pagesToWrite(seen) : [];
    if (!seen || pages.length === 0) return;
    const write = (entries: readonly Entry[], index: number): Promise<void> => {
      const key = this.pageKey(seen, seen.backFrom + index * PAGE_SIZE);
      return this.session.write(key, JSON.stringify({ v: 1, entries }), KEEP_LINE_MS);
    };
    await Promise.all(pages.map(write));
    await this.change((line) => {
      const isAsSeen = line.id === seen.id && line.backFrom === seen.backFrom;
      return isAsSeen ? withPagesWritten(line, pages.length) : line;
    });
  }

  private async fillFront(): Promise<void> {
    while (this.needsPage) {
      const seen = this.record.value!;
      const { id, pagesFrom } = seen;
      const [page] = await this.readPages(seen, [pagesFrom]);
      await this.change((line) =>
        line.id === id && line.pagesFrom === pagesFrom ? withPageRead(line, page) : line,
      );
      // A store has no delete.
      this.session.write(this.pageKey(seen, pagesFrom), '{"v":1,"entries":[]}', 1).catch(ignore);
    }
  }

  private async readPages(
    line: LineRecord,
    positions: readonly number[],
  ): Promise<(readonly Entry[] | undefined)[]> {
    if (positions.length === 0) return [];
    const keys = positions.map((position) => this.pageKey(line, position));
    const { values, now } = await this.session.read(keys);
    return values.map((text, index) =>
      text === undefined ? undefined : decodeRecord(pageFormat, keys[index]!, text, now).entries,
    );
  }

  private pageKey({ id }: LineRecord, position: number): string {
    return `${keyBeside(this.key, 'page')}.${id}.${position}`;
  }
}
