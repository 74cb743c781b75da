import { hostname } from 'node:os';
import type { SchedulingStore } from '../stores/store.js';
import type { Timer } from '../support/clock.js';
import { ignore } from '../support/contain.js';
import { outsideContext } from '../support/context.js';
import { DAY, HOUR, SECOND } from '../support/duration.js';
import { isOutage } from '../support/errors.js';
import { messageOf } from '../support/text.js';
import { digest } from './keys.js';
import { type Manifest, MANIFEST_TTL_MS, type Named } from './manifest.js';
import { heartbeatKind, type Member, Membership, type View } from './membership.js';
import { encodeRecord, type Versioned } from './record-format.js';
import type { Backend, Runtime } from './runtime.js';
import type { StoreSession } from './store-session.js';
import { type Reading, requireReadable, StoredRecord } from './stored-record.js';

/** What the layer above gives a replica, and wants to hear from it. */
export interface ReplicaHost<Profile, Declaration> {
  /** Small records that are read along with every heartbeat. */
  readonly companions: readonly StoredRecord<Versioned>[];
  describe(): Profile;
  declare(now: number): Declaration[];
  /** A little JSON that goes out with each heartbeat, or nothing. */
  activity?(): unknown;
  /** The companions have been read, and the view may be new. */
  onRead(): void;
}

interface Pace {
  readonly beatMs: number;
  /** How long after its last heartbeat a replica counts as alive. */
  readonly aliveMs: number;
}

const SHARED_STORE: Pace = { beatMs: 4 * SECOND, aliveMs: 15 * SECOND };
/** Replicas in one process cannot die alone, and they tell each other of changes directly. */
const PRIVATE_STORE: Pace = { beatMs: 12 * HOUR, aliveMs: MANIFEST_TTL_MS };
/** A process that starts anew each minute stays a member from one start to the next. */
const RECURRING_ALIVE_MS = 150 * SECOND;
/** One that has left out a start counts as new, as a version does that has been rolled back to. */
const RECURRING_GAP_MS = 90 * SECOND;
const RETRY_MS = SECOND;
/** Declarations that keep changing are published this often at most. */
const PUBLISH_GAP_MS = SECOND;

const neighboursByStore = new WeakMap<SchedulingStore, Set<{ hearOfChange(): void }>>();

/** This process among the replicas of one store: its heartbeat, and its view of the others. */
export class Replica<Profile, Declaration extends Named> {
  id: string;
  /** Counts the changes to what this process declares. */
  private revision = 0;
  /** The last of those changes that the others could see when the view was taken. */
  visibleRevision = -1;

  private state: 'outside' | 'member' | 'gone' = 'outside';
  private readonly membership: Membership<Profile, Declaration>;
  private readonly session: StoreSession;
  private readonly pace: Pace;
  private own: Member<Profile, Declaration> | undefined;
  private publishedRevision = -1;
  private changedAt = -Infinity;
  private next: { readonly at: number; readonly timer: Timer } | undefined;
  private beating: Promise<void> = Promise.resolve();
  private firstRefresh: Promise<void> | undefined;
  private hasLoggedFailure = false;

  constructor(
    private readonly runtime: Runtime,
    backend: Backend,
    private readonly host: ReplicaHost<Profile, Declaration>,
  ) {
    this.id = runtime.owners.processId;
    this.session = backend.session;
    this.pace = this.session.store.scope === 'process' ? PRIVATE_STORE : SHARED_STORE;
    this.membership = new Membership(backend, runtime.key, 2 * this.pace.beatMs);
  }

  get view(): View<Profile, Declaration> {
    return this.membership.view;
  }

  /** Whether the other replicas have been told of this one. */
  get hasPublished(): boolean {
    return this.own !== undefined;
  }

  /** Starts the heartbeat. Resolves after the first, even if that failed. */
  join(): Promise<void> {
    this.state = 'member';
    this.neighbours()?.add(this);
    this.runtime.workload.stopping.addEventListener('abort', () => this.leave());
    return outsideContext(() => this.beatNow());
  }

  /** One heartbeat, under an id that the next start of the same program on this host shares. */
  async joinAsRecurring(): Promise<void> {
    const manifest = this.composeManifest(0);
    this.id = digest(`${hostname()} ${manifest.digest}`).slice(0, 12);
    await this.beat(RECURRING_ALIVE_MS, manifest);
  }

  /** Has the declarations published again soon. Returns the revision that will include the change. */
  redeclare(): number {
    const now = this.runtime.clock.monotonic();
    if (this.own) this.beatWithin(this.changedAt + PUBLISH_GAP_MS - now);
    return ++this.revision;
  }

  /** Reads who is alive, and the companions. */
  async refresh(): Promise<void> {
    await this.look();
    this.host.onRead();
  }

  /** `refresh`, unless there is a view already. Callers share one read. */
  async firstView(): Promise<void> {
    if (this.view.at > 0) return;
    await (this.firstRefresh ??= this.refresh().finally(() => (this.firstRefresh = undefined)));
  }

  /** Reads `records` and the companions in one call, and renews the view if that is out of date. */
  async read(records: readonly StoredRecord<Versioned>[]): Promise<Reading> {
    const required = [this.membership.roster, ...this.host.companions];
    const reading = await StoredRecord.readAll(this.session, [...required, ...records]);
    requireReadable(reading, required);
    if (this.membership.isOutdated(reading.values[0], reading.now)) await this.look();
    this.host.onRead();
    return { ...reading, values: reading.values.slice(required.length) };
  }

  /** For after a change to a companion. Replicas in other processes see it at their next heartbeat. */
  tellNeighbours(): void {
    for (const other of this.neighbours() ?? []) other.hearOfChange();
  }

  hearOfChange(): void {
    void outsideContext(() => this.runtime.workload.chore(this.refresh()).catch(ignore));
  }

  private async look(): Promise<void> {
    const revision = this.publishedRevision;
    await this.membership.refresh(this.host.companions, this.own);
    if (!this.own) return;
    if (this.view.listed.includes(this.id)) this.visibleRevision = revision;
    else this.beatWithin(0);
  }

  private beatWithin(delayMs: number): void {
    const { clock } = this.runtime;
    const at = clock.monotonic() + Math.max(delayMs, 0);
    if (this.state !== 'member' || (this.next && this.next.at <= at)) return;
    this.next?.timer.cancel();
    this.next = { at, timer: clock.setTimer(() => void this.beatNow(), delayMs) };
  }

  private beatNow(): Promise<void> {
    this.next = undefined;
    this.beating = this.beating.then(() => this.beatAndPlan());
    return this.runtime.workload.chore(this.beating);
  }

  private async beatAndPlan(): Promise<void> {
    if (this.state !== 'member') return;
    const { clock, log } = this.runtime;
    const startedAt = clock.monotonic();
    try {
      await this.beat(this.pace.aliveMs);
      const isBehind = this.publishedRevision < this.revision;
      const gapMs = isBehind ? PUBLISH_GAP_MS : this.pace.beatMs;
      this.beatWithin(startedAt + gapMs - clock.monotonic());
    } catch (error) {
      this.beatWithin(RETRY_MS);
      if (isOutage(error) || this.hasLoggedFailure) return;
      this.hasLoggedFailure = true;
      log.error(`No task can start. ${messageOf(error)}`);
    }
  }

  private async beat(aliveMs: number, composed?: Manifest<Profile, Declaration>): Promise<void> {
    const { membership } = this;
    const stored = membership.heartbeatOf(this.id);
    if (!this.own) await membership.refresh(this.host.companions, undefined);
    const isListed = this.view.listed.includes(this.id);
    const isDated = this.session.now() - (stored.value?.publishedAt ?? 0) > DAY;
    if (this.own && isListed && !isDated && this.publishedRevision === this.revision) {
      await Promise.all([this.writeHeartbeat(this.own, aliveMs), this.refresh()]);
    } else {
      await this.publish(aliveMs, composed, isListed && !isDated ? 'changes' : 'all');
      if (!isListed && this.state !== 'gone') {
        await membership.editRoster(
          [this.id],
          membership.dead().filter((id) => id !== this.id),
        );
      }
      await this.refresh();
      this.tellNeighbours();
    }
    const dead = membership.dead().filter((id) => id !== this.id);
    if (dead.length > 0 && this.view.members[0]?.id === this.id) {
      await membership.editRoster([], dead);
    }
  }

  private async publish(
    aliveMs: number,
    composed: Manifest<Profile, Declaration> | undefined,
    what: 'all' | 'changes',
  ): Promise<void> {
    const { id, revision, membership } = this;
    const now = Math.floor(this.session.now());
    const stored = membership.heartbeatOf(id).value;
    const manifest = composed ?? this.composeManifest(now);
    if (this.own) this.changedAt = this.runtime.clock.monotonic();
    if (what === 'all' || stored?.manifest !== manifest.digest) {
      await membership.manifests.write(id, what);
    }
    const isUnbroken = stored !== undefined && now - stored.seenAt < RECURRING_GAP_MS;
    const earlier = this.own?.heartbeat ?? (isUnbroken ? stored : undefined);
    const heartbeat = {
      v: 1,
      host: hostname(),
      pid: process.pid,
      startedAt: earlier?.startedAt ?? now,
      seenAt: now,
      until: now,
      manifest: manifest.digest,
      publishedAt: what === 'all' ? now : stored!.publishedAt,
    } as const;
    await this.writeHeartbeat({ ...manifest, id, heartbeat }, aliveMs);
    this.publishedRevision = revision;
  }

  private composeManifest(now: number): Manifest<Profile, Declaration> {
    return this.membership.manifests.compose(this.host.describe(), this.host.declare(now));
  }

  private async writeHeartbeat(own: Member<Profile, Declaration>, aliveMs: number): Promise<void> {
    if (this.state === 'gone' && aliveMs > 0) return;
    const now = Math.floor(this.session.now());
    const until = aliveMs > 0 ? now + aliveMs : 0;
    const heartbeat = { ...own.heartbeat, seenAt: now, until, activity: this.host.activity?.() };
    const { key } = this.membership.heartbeatOf(this.id);
    const text = encodeRecord(heartbeatKind, heartbeat, now);
    await this.session.write(key, text, heartbeatKind.ttlMs(heartbeat, now));
    this.own = { ...own, heartbeat };
  }

  /** Says goodbye, so that the others take over at once instead of waiting for a heartbeat. */
  private leave(): void {
    const { own, membership } = this;
    this.state = 'gone';
    this.next?.timer.cancel();
    this.neighbours()?.delete(this);
    if (!own) return;
    const goodbye = Promise.all([
      this.writeHeartbeat(own, 0),
      membership.editRoster([], [this.id]),
      membership.manifests.erase(this.id),
    ]);
    this.runtime.beforeClosing(goodbye.then(() => this.tellNeighbours()));
  }

  private neighbours(): Set<{ hearOfChange(): void }> | undefined {
    const { store } = this.session;
    if (store.scope !== 'process') return undefined;
    if (!neighboursByStore.has(store)) neighboursByStore.set(store, new Set());
    return neighboursByStore.get(store);
  }
}
