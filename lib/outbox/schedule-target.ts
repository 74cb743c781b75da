import { currentTrace, inTrace } from '../support/trace.js';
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
    return {
      ...this.prepareDelete(handler, id),
      spec: this.schedules.prepare(spec),
      trace: currentTrace(),
    };
  }

  prepareDelete(handler: string, id: ScheduleId): ScheduleDispatch {
    return {
      ...newDispatch(),
      handler: this.schedules.checkHandler(handler),
      scheduleId: readId(id),
    };
  }

  /** The changes of one schedule take turns. Those of different ones go side by side. */
  async handOver(entries: readonly Entry<ScheduleDispatch>[], handover: Handover): Promise<void> {
    const bySchedule = new Map<string, Entry<ScheduleDispatch>[]>();
    for (const entry of entries) {
      const key = JSON.stringify([entry.dispatch.handler, entry.dispatch.scheduleId]);
      bySchedule.set(key, [...(bySchedule.get(key) ?? []), entry]);
    }
    await allEnded([...bySchedule.values()].map((changes) => this.changeInTurn(changes, handover)));
  }

  /** A spec that is replaced or deleted is passed over, since a timer that is due would run at once. */
  private async changeInTurn(
    changes: Entry<ScheduleDispatch>[],
    handover: Handover,
  ): Promise<void> {
    for (const entry of changes) {
      if (entry.dispatch.spec && entry !== changes.at(-1)) handover.sent.push(entry);
      else await this.change(entry, handover);
    }
  }

  private async change(entry: Entry<ScheduleDispatch>, handover: Handover): Promise<void> {
    const { handler, scheduleId, spec, trace } = entry.dispatch;
    handover.checkLock();
    try {
      if (spec) await inTrace(trace, () => this.schedules.set(handler, scheduleId, spec));
      else await this.schedules.delete(handler, scheduleId);
      handover.sent.push(entry);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      handover.refused.push({ row: entry, error });
    }
  }
}
