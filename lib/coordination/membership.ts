import { SECOND } from '../support/duration.js';
import type { KeyMaker } from './keys.js';
import { type Manifest, Manifests, type Named } from './manifest.js';
import { FOREVER_MS, type Versioned } from './record-format.js';
import type { Backend } from './runtime.js';
import type { StoreSession } from './store-session.js';
import { type Reading, type RecordKind, requireReadable, StoredRecord } from './stored-record.js';

/** A replica's sign of life, which it alone writes. Times are on the store's clock. */
export interface HeartbeatRecord extends Versioned<1> {
  readonly host: string;
  readonly pid: number;
  readonly startedAt: number;
  readonly seenAt: number;
  /** It counts as alive until then. A replica that has said goodbye has 0. */
  readonly until: number;
  /** The digest of its manifest, and when all of that was last written. */
  readonly manifest: string;
  readonly publishedAt: number;
  /** What the layer above says of its work at this moment. */
  readonly activity?: unknown;
}

/** The ids of the replicas, in order of joining. It changes only when one joins or goes. */
interface RosterRecord extends Versioned<1> {
  readonly ids: readonly string[];
}

/** A live replica. */
export interface Member<Profile, Declaration> extends Manifest<Profile, Declaration> {
  readonly id: string;
  readonly heartbeat: HeartbeatRecord;
  /** Set while its event loop is blocked. A replica that has booted since does not know of it. */
  readonly isBlocked?: true | undefined;
}

/** The live replicas in order of joining, as they were at one moment on the store's clock. */
export interface View<Profile, Declaration> {
  readonly at: number;
  readonly members: readonly Member<Profile, Declaration>[];
  /** The ids in the roster, dead ones included. */
  readonly listed: readonly string[];
}

/** How long replicas get to show themselves again after an outage has silenced them all. */
const GRACE_MS = 8 * SECOND;

export const heartbeatKind: RecordKind<HeartbeatRecord> = {
  version: 1,
  ttlMs: ({ until }, now) => Math.ceil(Math.max(until - now, 0)) + 2 * GRACE_MS,
};
const rosterKind: RecordKind<RosterRecord> = { version: 1, ttlMs: () => FOREVER_MS };

/** Finds out which replicas are alive in one store, and what each has declared. */
export class Membership<Profile, Declaration extends Named> {
  view: View<Profile, Declaration> = { at: 0, members: [], listed: [] };
  readonly roster: StoredRecord<RosterRecord>;
  readonly manifests: Manifests<Profile, Declaration>;
  private readonly heartbeats = new Map<string, StoredRecord<HeartbeatRecord>>();
  private readonly session: StoreSession;
  private graceUntil = 0;

  /** A view that is older than `staleAfterMs` means that this process has been out of touch. */
  constructor(
    private readonly backend: Pick<Backend, 'session' | 'stalls'>,
    private readonly key: KeyMaker,
    private readonly staleAfterMs: number,
  ) {
    const { session } = backend;
    this.session = session;
    this.roster = new StoredRecord(session, key('replicas', 'all'), rosterKind);
    this.manifests = new Manifests(session, key);
  }

  /** Whether a roster that was just read says that the view is out of date. */
  isOutdated(roster: Versioned | undefined, now: number): boolean {
    const { listed, at } = this.view;
    return idsIn(roster).join() !== listed.join() || now - at > this.staleAfterMs;
  }

  heartbeatOf(id: string): StoredRecord<HeartbeatRecord> {
    let record = this.heartbeats.get(id);
    if (!record) {
      record = new StoredRecord(this.session, this.key('replica', id), heartbeatKind);
      this.heartbeats.set(id, record);
    }
    return record;
  }

  /**
   * Renews the view, and reads `companions` with it. That is one call unless a replica has joined or
   * changed its manifest. `own` is this process as a member, if it is one.
   */
  async refresh(
    companions: readonly StoredRecord<Versioned>[],
    own: Member<Profile, Declaration> | undefined,
  ): Promise<void> {
    const known = [...this.heartbeats.values()];
    const required = [this.roster, ...companions];
    const reading = await StoredRecord.readAll(this.session, [...required, ...known]);
    requireReadable(reading, required);
    const listed = idsIn(reading.values[0]);
    this.noteOutage(reading, listed, own);

    const ids = [...new Set([...listed, ...this.view.members.map(({ id }) => id)])];
    const unread = ids.map((id) => this.heartbeatOf(id)).filter((one) => !known.includes(one));
    if (unread.length > 0) await StoredRecord.readAll(this.session, unread);
    const found = await Promise.all(
      ids.map((id) => (id === own?.id ? own : this.memberOf(id, reading.now, own))),
    );
    // Refreshes can overlap. A clock that has stepped far back must not freeze the view, though.
    if (reading.now < this.view.at && this.view.at <= this.session.now()) return;
    const members = found.filter((member) => member !== undefined);
    this.view = { at: reading.now, members, listed };
    for (const id of this.heartbeats.keys()) {
      if (id !== own?.id && !ids.includes(id)) this.heartbeats.delete(id);
    }
  }

  /** The ids in the roster whose replicas are known to have died. */
  dead(): string[] {
    const { at, listed, members } = this.view;
    if (at < this.graceUntil) return [];
    const isSilent = (id: string): boolean => (this.heartbeatOf(id).value?.until ?? 0) <= at;
    return listed.filter((id) => isSilent(id) && !members.some((member) => member.id === id));
  }

  /** Adds and removes ids. */
  editRoster(added: readonly string[], removed: readonly string[]): Promise<void> {
    return this.roster.change((roster) => {
      const before = idsIn(roster);
      const ids = [...new Set([...before.filter((id) => !removed.includes(id)), ...added])];
      return ids.join() === before.join() ? undefined : { ...roster, v: 1, ids };
    });
  }

  // The first replica to reach the store after an outage or a loss of data finds no heartbeat but
  // its own. If it believed that, staging would take production's runs and schedules would flip.
  private noteOutage({ now }: Reading, listed: readonly string[], own?: { id: string }): void {
    const { at, members } = this.view;
    const wasDropped = members.some(({ id }) => id === own?.id) && !listed.includes(own!.id);
    const wasAway = own !== undefined && at > 0 && now - at > this.staleAfterMs;
    if (wasDropped || wasAway) this.graceUntil = now + GRACE_MS;
  }

  /** A replica whose event loop is blocked sends no heartbeat, yet keeps its locks and its say. */
  private async isBlocked({ id }: Member<Profile, Declaration>): Promise<boolean> {
    const { stalls } = this.backend;
    await stalls.look([id]);
    const now = this.session.now();
    return (stalls.extensionOf({ owner: id, until: now }, now) ?? 0) > now;
  }

  private async memberOf(
    id: string,
    now: number,
    own: Manifest<Profile, Declaration> | undefined,
  ): Promise<Member<Profile, Declaration> | undefined> {
    const { members } = this.view;
    const before = members.find((member) => member.id === id);
    const heartbeat = this.heartbeatOf(id).value;
    if (!heartbeat || heartbeat.until <= now) {
      if (!before || heartbeat?.until === 0) return undefined;
      if (now < this.graceUntil) return before;
      return (await this.isBlocked(before)) ? { ...before, isBlocked: true } : undefined;
    }
    const known = own ? [own, ...members] : members;
    const manifest =
      known.find(({ digest }) => digest === heartbeat.manifest) ??
      (await this.manifests.read(id, heartbeat.manifest, known)) ??
      before;
    return manifest && { ...manifest, id, heartbeat, isBlocked: undefined };
  }
}

function idsIn(roster: Versioned | undefined): readonly string[] {
  return (roster as RosterRecord | undefined)?.ids ?? [];
}
