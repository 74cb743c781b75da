import { checkValue } from '../../support/options.js';
import type { Gate, WaitOptions } from '../gate.js';
import type { HeldLock } from '../held-lock.js';
import { keyBeside } from '../keys.js';
import { requireReadable, StoredRecord } from '../stored-record.js';
import { type Demand, Limit, type Permit } from './limit.js';

/** Looking for a free slot can read all of them. */
const MOST_SLOTS = 1000;

export function readSlotCount(what: string, value: unknown): number {
  const isCount = Number.isInteger(value) && (value as number) >= 1;
  const expected = `a whole number from 1 to ${MOST_SLOTS}`;
  checkValue(isCount && (value as number) <= MOST_SLOTS, what, expected, value);
  return value as number;
}

/** At most so many at once. Each slot is a lock of its own, so no holder disturbs another. */
export class Slots extends Limit {
  readonly kind = 'slots';
  private readonly keys = [this.key];

  /** A single slot has nothing to remember that its gate does not. */
  get seemsUsedOnce(): boolean {
    return this.keys.length === 1;
  }

  take(demand: Demand): Promise<Permit | undefined> {
    return demand.size === 1 ? takeSlot(this.slot(0), demand) : this.takeAny(demand);
  }

  private async refresh(demand: Demand): Promise<void> {
    const slots = this.slotsOf(demand).filter((slot) => !slot.held);
    if (slots.length === 0) return;
    const records = slots.map(({ record }) => record);
    requireReadable(await StoredRecord.readAll(this.session, records), records);
    await Promise.all(slots.filter((slot) => slot.hasLapsed).map((slot) => slot.findsHolderGone()));
  }

  room({ size }: Demand): number {
    return size;
  }

  // A single slot is a plain lock, which has a line of its own.
  override hasCallers(demand: Demand): Promise<boolean> {
    return demand.size === 1 ? this.slot(0).hasWaiters() : super.hasCallers(demand);
  }

  override tryToEnter(demand: Demand): Promise<Permit | undefined> {
    return demand.size === 1 ? this.take(demand) : super.tryToEnter(demand);
  }

  override async enter(demand: Demand, options: WaitOptions): Promise<Permit | undefined> {
    if (demand.size > 1) return super.enter(demand, options);
    return permitFor(await this.locks.acquire(this.key, demand.terms, options));
  }

  private async takeAny(demand: Demand): Promise<Permit | undefined> {
    const slots = this.slotsOf(demand);
    const guess = this.findFree(slots);
    const permit = guess && (await takeSlot(guess, demand));
    if (permit) return permit;
    if (slots.every((slot) => slot.isHeldHere || slot.isAskedFor)) return undefined;
    await this.refresh(demand);
    for (let index = 0; index < demand.size; index++) {
      // A gate that is not in use can be forgotten while we wait, so each is looked up anew.
      const slot = this.slot(index);
      const found = slot.seemsFree && (await takeSlot(slot, demand));
      if (found) return found;
    }
    return undefined;
  }

  private findFree(slots: readonly Gate[]): Gate | undefined {
    const free = slots.filter((slot) => slot.seemsFree && !slot.isAskedFor);
    return free.find((slot) => slot.seemsUnwanted) ?? free[0];
  }

  private slotsOf({ size }: Demand): Gate[] {
    const slots: Gate[] = [];
    for (let index = 0; index < size; index++) slots.push(this.slot(index));
    return slots;
  }

  private slot(index: number): Gate {
    const gate = this.locks.gate((this.keys[index] ??= `${keyBeside(this.key, 'slot')}.${index}`));
    gate.onRelease = this.wake;
    return gate;
  }
}

async function takeSlot(slot: Gate, { terms }: Demand): Promise<Permit | undefined> {
  return slot.isAskedFor ? undefined : permitFor(await slot.tryToEnter(terms));
}

function permitFor(lock: HeldLock | undefined): Permit | undefined {
  return lock && { lock, cancel: () => lock.giveBack() };
}
