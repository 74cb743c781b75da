import type { KeyMaker } from '../coordination/keys.js';
import { FOREVER_MS, type Versioned } from '../coordination/record-format.js';
import type { StoreSession } from '../coordination/store-session.js';
import { type RecordKind, StoredRecord } from '../coordination/stored-record.js';
import type { Conditions, Hold, TaskRules } from './state/task-state.js';

const SWITCH_NAMES = ['paused', 'maintenance'] as const;

export type SwitchName = (typeof SWITCH_NAMES)[number];
type Times = Readonly<Partial<Record<SwitchName, number>>>;

/** The settings that hold for every task of a namespace. Times are on the store's clock. */
export interface SwitchRecord extends Versioned<1> {
  /** When this record was made. If that changes, the store has lost its data. */
  readonly since: number;
  readonly paused?: boolean;
  readonly maintenance?: boolean;
  /** When each switch was last set, either way, and when it was last turned on and off. */
  readonly changedAt?: Times;
  readonly heldAt?: Times;
  readonly liftedAt?: Times;
  /** When a task was last paused, given a backfill or the like. Replicas then read their tasks. */
  readonly tasksChangedAt?: number;
  /** The latest of those changes, each with the `tasksChangedAt` before and after it. */
  readonly changedTasks?: readonly (readonly [after: number, at: number, hash: number])[];
  /** Whether anybody has stored a schedule. Until then no replica looks at the index unasked. */
  readonly hasStoredSchedules?: boolean;
  /** Crontab processes that started before this stop repeating. */
  readonly interruptedAt?: number;
}

type Effect = Pick<Conditions, 'heldBy' | 'resumedAt' | 'holds'>;

/** A replica that has missed more changes than these reads all of its tasks. */
const MOST_CHANGED_TASKS = 16;

const NO_EFFECT: Effect = { heldBy: undefined, resumedAt: 0 };

const switchKind: RecordKind<SwitchRecord> = {
  version: 1,
  ttlMs: () => FOREVER_MS,
  repair: (stored, known, now) =>
    SWITCH_NAMES.reduce(
      (record, name) => (isLost(name, record, known) ? withSwitchOf(known, name, record) : record),
      stored ?? untouched(now),
    ),
};

/** The cluster-wide switches in one store. Every heartbeat reads them. */
export class Switches {
  readonly record: StoredRecord<SwitchRecord>;
  /** The same key. A record takes in no read while it writes, so a slow note would hide a pause. */
  private readonly notes: StoredRecord<SwitchRecord>;

  constructor(
    key: KeyMaker,
    session: StoreSession,
    private readonly onChange: () => void,
  ) {
    this.record = new StoredRecord(session, key('switches', 'all'), switchKind);
    this.notes = new StoredRecord(session, this.record.key, switchKind);
  }

  /** What the switches, as last seen, mean for a task. */
  effectOn({ evenWhenPaused, evenInMaintenanceMode }: TaskRules): Effect {
    const { paused, maintenance, liftedAt } = this.record.value ?? {};
    if (!paused && !maintenance && !liftedAt) return NO_EFFECT;
    const isPaused = paused && !evenWhenPaused;
    return {
      heldBy:
        maintenance && !evenInMaintenanceMode ? 'maintenance' : isPaused ? 'paused' : undefined,
      resumedAt: Math.max(
        evenWhenPaused ? 0 : (liftedAt?.paused ?? 0),
        evenInMaintenanceMode ? 0 : (liftedAt?.maintenance ?? 0),
      ),
      holds: [
        ...(evenWhenPaused ? [] : latestHold(this.record.value!, 'paused')),
        ...(evenInMaintenanceMode ? [] : latestHold(this.record.value!, 'maintenance')),
      ],
    };
  }

  /** Creates the record, or writes back what the store has lost of it, if either is needed. */
  async keep(): Promise<void> {
    const { record } = this;
    if (record.isBusy || (record.value && !record.isRepaired)) return;
    await record.change((stored, now) => (stored ? undefined : untouched(now)));
  }

  set(name: SwitchName, isOn: boolean): Promise<void> {
    return this.change((switches, now) => {
      const isLifted = switches[name] && !isOn;
      const liftedAt = isLifted ? { ...switches.liftedAt, [name]: now } : switches.liftedAt;
      const isHeld = isOn && !switches[name];
      const heldAt = isHeld ? { ...switches.heldAt, [name]: now } : switches.heldAt;
      const changedAt = { ...switches.changedAt, [name]: later(switches.changedAt?.[name], now) };
      return { ...switches, [name]: isOn, changedAt, heldAt, liftedAt };
    });
  }

  /** Without the `hash` of a task, any may have changed. */
  noteTaskChange(hash?: number): Promise<void> {
    return this.change((switches, now) => {
      const { tasksChangedAt: after = 0, changedTasks: earlier = [] } = switches;
      const at = later(after, now);
      const changes = hash === undefined ? [] : [...earlier, [after, at, hash] as const];
      return { ...switches, tasksChangedAt: at, changedTasks: changes.slice(-MOST_CHANGED_TASKS) };
    }, this.notes);
  }

  async noteStoredSchedules(): Promise<void> {
    if (this.record.value?.hasStoredSchedules) return;
    await this.change((switches) => ({ ...switches, hasStoredSchedules: true }));
  }

  interrupt(): Promise<void> {
    return this.change((switches, now) => ({ ...switches, interruptedAt: now }));
  }

  private async change(
    edit: (switches: SwitchRecord, now: number) => SwitchRecord,
    record = this.record,
  ): Promise<void> {
    await record.change((stored, now) => edit(stored ?? untouched(now), Math.floor(now)));
    this.onChange();
  }
}

/**
 * What two readings of the switches show: that the store has lost its data, that `any` task may have
 * changed or been let go, or the hashes of the tasks that have changed.
 */
export function changeBetween(
  before: SwitchRecord | undefined,
  after: SwitchRecord | undefined,
): 'data-lost' | 'any' | readonly number[] {
  if (!before || !after || before === after) return [];
  if (before.since !== after.since) return 'data-lost';
  if (SWITCH_NAMES.some((name) => before.liftedAt?.[name] !== after.liftedAt?.[name])) return 'any';
  const hashes: number[] = [];
  let reached = before.tasksChangedAt ?? 0;
  for (const [previous, at, hash] of after.changedTasks ?? []) {
    if (previous !== reached) continue;
    hashes.push(hash);
    reached = at;
  }
  return reached === (after.tasksChangedAt ?? 0) ? hashes : 'any';
}

/** Format version 1 does not say when a switch was turned on. */
function latestHold(switches: SwitchRecord, name: SwitchName): Hold[] {
  const to = switches[name] ? Infinity : switches.liftedAt?.[name];
  return to === undefined ? [] : [{ reason: name, from: switches.heldAt?.[name] ?? 0, to }];
}

function untouched(now: number): SwitchRecord {
  return { v: 1, since: Math.floor(now) };
}

/** Two changes in one millisecond must still have an order. */
function later(previous = 0, now: number): number {
  return Math.max(now, previous + 1);
}

// Format version 1 sets a switch without saying when. That counts only against a new record.
function isLost(name: SwitchName, stored: SwitchRecord, known: SwitchRecord): boolean {
  // That a switch was turned off counts too: a replica that missed it would turn it on again.
  if ((known.changedAt?.[name] ?? 0) > (stored.changedAt?.[name] ?? 0)) return true;
  return stored.since !== known.since && stored[name] === undefined && known[name] === true;
}

function withSwitchOf(known: SwitchRecord, name: SwitchName, record: SwitchRecord): SwitchRecord {
  const changedAt = { ...record.changedAt, [name]: known.changedAt?.[name] };
  const heldAt = { ...record.heldAt, [name]: known.heldAt?.[name] };
  const liftedAt = { ...record.liftedAt, [name]: known.liftedAt?.[name] };
  return { ...record, [name]: known[name], changedAt, heldAt, liftedAt };
}
