import { readHandlerName } from '../tasks/stored/handler.js';
import { readId, type ScheduleId, type ScheduleSpec } from '../tasks/stored/spec.js';
import type { StoredSchedules } from '../tasks/stored/stored-schedules.js';
import {
  allEnded,
  type Dispatch,
  type Entry,
  type Handover,
  isRefusal,
  newDispatch,
  type Target,
} from './target.js';

/** Without a spec, it deletes the schedule. */
interface ScheduleDispatch extends Dispatch {
  readonly handler: string;
  readonly scheduleId: string;
  readonly spec?: ScheduleSpec;
  readonly trace?: string | undefined;
}

/** Checks changes of stored schedules, and later makes them. */
export class ScheduleTarget implements Target<ScheduleDispatch> {
  readonly name = 'stored schedules';

  constructor(private readonly schedules: StoredSchedules) {}

  /** Throws what `set` would refuse. */
  prepareSet(handler: string, id: ScheduleId, spec: ScheduleSpec): ScheduleDispatch {
    return { ...this.prepareDelete(handler, id), spec: this.schedules.prepare(spec) };
  }

  prepareDelete(handler: string, id: ScheduleId): ScheduleDispatch {
    return { ...newDispatch(), handler: readHandlerName(handler), scheduleId: readId(id) };
  }

  /** The changes of one schedule take turns. Those of different ones go side by side. */
  async handOver(entries: readonly Entry<ScheduleDispatch>[], handover: Handover): Promise<void> {
    const lastChanges = new Map<string, Promise<void>>();
    for (const entry of entries) {
      const key = JSON.stringify([entry.dispatch.handler, entry.dispatch.scheduleId]);
      const change = (): Promise<void> => this.change(entry, handover);
      lastChanges.set(key, lastChanges.get(key)?.then(change) ?? change());
    }
    await allEnded([...lastChanges.values()]);
  }

  private async change(entry: Entry<ScheduleDispatch>, handover: Handover): Promise<void> {
    const { handler, scheduleId, spec } = entry.dispatch;
    handover.checkLock();
    try {
      if (spec) await this.schedules.set(handler, scheduleId, spec);
      else await this.schedules.delete(handler, scheduleId);
      handover.sent.push(entry);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      handover.refused.push({ row: entry, error });
    }
  }
}
