import { FORMAT_VERSION, type Versioned } from '../record-format.js';
import type { Runtime } from '../runtime.js';
import type { StoreSession } from '../store-session.js';
import { StoredRecord } from '../stored-record.js';
import { FOREVER_MS } from './task-ledger.js';

export type SwitchName = 'paused' | 'maintenance';

/** The settings that hold for every task of a namespace. Times are on the store's clock. */
export interface SwitchRecord extends Versioned {
  /** When this record was made. If that changes, the store has lost its data. */
  readonly since: number;
  readonly paused?: boolean;
  readonly maintenance?: boolean;
  /** When each switch was last turned off. */
  readonly liftedAt?: Readonly<Partial<Record<SwitchName, number>>>;
  /** Crontab processes that started before this stop repeating. */
  readonly interruptedAt?: number;
}

export interface SwitchReading {
  readonly switches: SwitchRecord;
  readonly now: number;
}

/** The cluster-wide switches in one store. */
export class Switches {
  readonly record: StoredRecord<SwitchRecord>;

  constructor(runtime: Runtime, session: StoreSession) {
    const rules = { ttlMs: () => FOREVER_MS };
    this.record = new StoredRecord<SwitchRecord>(session, runtime.key('switches', 'all'), rules);
  }

  /** The switches and the store's time, in one round trip. */
  read(): Promise<SwitchReading> {
    return this.record.update((stored, now) => {
      const switches = stored ?? untouched(now);
      return { next: stored ? undefined : switches, result: { switches, now } };
    }, true);
  }

  set(name: SwitchName, isOn: boolean): Promise<void> {
    return this.change((switches, now) => {
      const isLifted = switches[name] && !isOn;
      const liftedAt = isLifted ? { ...switches.liftedAt, [name]: now } : switches.liftedAt;
      return { ...switches, [name]: isOn, liftedAt };
    });
  }

  interrupt(): Promise<void> {
    return this.change((switches, now) => ({ ...switches, interruptedAt: now }));
  }

  private change(edit: (switches: SwitchRecord, now: number) => SwitchRecord): Promise<void> {
    return this.record.update(
      (stored, now) => ({
        next: edit(stored ?? untouched(now), Math.floor(now)),
        result: undefined,
      }),
      true,
    );
  }
}

function untouched(now: number): SwitchRecord {
  return { v: FORMAT_VERSION, since: Math.floor(now) };
}
