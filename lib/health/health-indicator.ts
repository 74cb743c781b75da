import { Inject, Injectable } from '@nestjs/common';
import type { StoreSession } from '../coordination/store-session.js';
import { OUTBOX_TABLE, SCHEDULER } from '../nest/tokens.js';
import { examineOutbox, type OutboxHealth } from '../outbox/health.js';
import type { OutboxTable } from '../outbox/table.js';
import { readStatuses } from '../tasks/registry/task-rows.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { MINUTE } from '../support/duration.js';
import { messageOf } from '../support/text.js';

/** What the health indicator found. */
export type SchedulingHealth = {
  readonly status: 'up' | 'down';
  /** Why a store cannot be used, if one cannot. */
  readonly storeError?: string;
  /** Signs that this replica shares its namespace by accident, with staging or another app. */
  readonly conflicts?: string[];
  readonly overdueCount?: number;
  /** The names of the first twenty overdue tasks. */
  readonly overdue?: string[];
  /** Only in an app that has one. It is down once a dispatch has waited for five minutes. */
  readonly outbox?: OutboxHealth;
};

const MOST_NAMED = 20;

/** A health indicator for @nestjs/terminus. Add it to the providers of your health module. */
@Injectable()
export class SchedulingHealthIndicator {
  private readonly scheduler: Scheduler;
  private readonly outbox: OutboxTable | undefined;

  /** @internal */
  constructor(@Inject(SCHEDULER) scheduler: Scheduler, @Inject(OUTBOX_TABLE) outbox?: OutboxTable) {
    this.scheduler = scheduler;
    this.outbox = outbox;
  }

  /**
   * Down if a store does not answer or refuses writes, if replicas conflict, if a task of this
   * process is overdue, or if the outbox is stuck.
   */
  async isHealthy<Key extends string = 'scheduling'>(
    key = 'scheduling' as Key,
  ): Promise<Record<Key, SchedulingHealth>> {
    const [own, outbox] = await Promise.all([this.examine(), examineOutbox(this.outbox)]);
    const status = outbox?.status === 'down' ? 'down' : own.status;
    return { [key]: { ...own, status, ...(outbox && { outbox }) } } as Record<
      Key,
      SchedulingHealth
    >;
  }

  private async examine(): Promise<SchedulingHealth> {
    const { scheduler } = this;
    const { runtime } = scheduler;
    try {
      const key = runtime.key('health', 'probe');
      await Promise.all(runtime.allBackends().map(({ session }) => probe(session, key)));
    } catch (error) {
      return { status: 'down', storeError: messageOf(error) };
    }
    const failures = await scheduler.refresh();
    const { conflicts } = scheduler;
    const statuses = await readStatuses([...scheduler.local.values()], failures);
    const storeError = [...statuses.values()].find((status) => status.storeError)?.storeError;
    const overdue = [...statuses].flatMap(([{ name }, status]) =>
      status.overdueSince ? name : [],
    );
    // A conflict can last for days, and must not hide what else goes wrong meanwhile.
    const faults = {
      ...(storeError && { storeError }),
      ...(conflicts.length > 0 && { conflicts }),
      ...(overdue.length > 0 && {
        overdueCount: overdue.length,
        overdue: overdue.slice(0, MOST_NAMED),
      }),
    };
    return { status: Object.keys(faults).length > 0 ? 'down' : 'up', ...faults };
  }
}

/** Tries all that a run needs, since a store that is full or read-only still answers reads. */
async function probe(session: StoreSession, key: string): Promise<void> {
  await session.read([key]);
  await session.write(key, 'ok', MINUTE);
  await session.swap(key, 'ok', 'ok', MINUTE);
}
