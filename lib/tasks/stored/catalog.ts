import type { Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { MINUTE } from '../../support/duration.js';
import { SchedulingError, UnknownTaskError } from '../../support/errors.js';
import { didYouMean, show } from '../../support/text.js';
import type { Cluster } from '../cluster.js';
import { iso } from '../reports.js';
import type { Handler } from './handler.js';
import { isScheduled } from './shares.js';
import { StoredTask } from './stored-task.js';

const MOST_HANDLERS = 10_000;
/** How often to look for schedules that nobody handles, and how long that must have been so. */
const WATCH_MS = MINUTE;
/** How long a name is taken to be listed, and the store to be fit. */
const TRUST_MS = MINUTE;
const ENTRY = { value: '{"v":1}', score: 0 };

/** The names under which schedules have been stored. It reports those that no replica handles. */
export class Catalog {
  private readonly collection: string;
  private readonly entered = new Map<string, { at: number; done: Promise<void> }>();
  private readonly reported = new Set<string>();
  /** The names that live replicas ran in the last view, and until when each was last known to be run. */
  private scheduled: readonly string[] = [];
  private readonly lastScheduledAt = new Map<string, number>();
  private timer: Timer | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly handlerOf: (name: string) => Handler,
  ) {
    this.collection = cluster.runtime.key('handlers', 'all');
  }

  async names(): Promise<string[]> {
    const { entries } = await this.cluster.session.askIndex('read', (index) =>
      index.list(this.collection, { limit: MOST_HANDLERS }),
    );
    return entries.map(({ id }) => id);
  }

  /** The name as it is listed. It throws if no schedule has ever been stored under it. */
  async find(typed: string): Promise<string> {
    const [name, names] = [typed.trim(), await this.names()];
    if (names.includes(name)) return name;
    const suggestion = didYouMean(name, names);
    throw new UnknownTaskError(`No schedules are stored for ${show(name)}.${suggestion}`);
  }

  /** For before a schedule is stored: checks that the store will keep it, and lists the name. */
  enter(name: string): Promise<void> {
    const now = this.cluster.runtime.clock.monotonic();
    const known = this.entered.get(name);
    if (known && now - known.at < TRUST_MS) return known.done;
    const done = this.checkAndList(name);
    this.entered.set(name, { at: now, done });
    done.catch(() => this.entered.delete(name));
    return done;
  }

  checkDurable(): Promise<void> {
    return this.cluster.session.askIndex('read', async (index) => index.checkDurable?.());
  }

  /** For after each change of the replicas. */
  noteReplicas(): void {
    const { replica } = this.cluster;
    const { members, at } = replica.view;
    for (const name of this.scheduled) this.lastScheduledAt.set(name, at);
    const names = new Set(members.flatMap(({ profile }) => profile.handlers ?? []));
    this.scheduled = [...names].filter((name) => isScheduled(name, this.cluster));
  }

  /** Starts looking for schedules that are due with no replica to run them, and for remains of deleted ones. */
  watch(): void {
    const { clock, workload } = this.cluster.runtime;
    if (this.timer || workload.isStopping) return;
    const look = (): void => {
      this.timer = clock.setTimer(look, WATCH_MS);
      workload.chore(this.lookOver()).catch(ignore);
    };
    this.timer = outsideContext(() => clock.setTimer(look, WATCH_MS));
    workload.stopping.addEventListener('abort', () => this.timer!.cancel());
  }

  private async checkAndList(name: string): Promise<void> {
    const { session, switches } = this.cluster;
    await this.checkDurable();
    await Promise.all([
      session.askIndex('create', (index) => index.swap(this.collection, name, undefined, ENTRY)),
      switches.noteStoredSchedules(),
    ]);
  }

  /** The oldest replica does it for all. */
  private async lookOver(): Promise<void> {
    const { replica } = this.cluster;
    const oldest = replica.view.members.find(({ profile }) => profile.role !== 'crontab');
    if (oldest?.id !== replica.id) return;
    for (const name of await this.names()) {
      await StoredTask.sweep(this.handlerOf(name));
      if (isScheduled(name, this.cluster)) this.reported.delete(name);
      else if (!this.reported.has(name)) await this.reportIfDue(this.handlerOf(name));
    }
  }

  private async reportIfDue(handler: Handler): Promise<void> {
    const { runtime, replica } = this.cluster;
    const { name } = handler;
    const { dueAt, now } = await handler.firstDue();
    // Schedules that a pause or a backlog has held up are no news during a restart, or just after an outage.
    if (Math.max(dueAt, this.lastScheduledAt.get(name) ?? 0) > now - WATCH_MS) return;
    this.reported.add(name);
    const handled = replica.view.members.flatMap(({ profile }) => profile.handlers ?? []);
    const error = new SchedulingError(
      'UNHANDLED_SCHEDULE',
      `Stored schedules of "${name}" have been due since ${iso(dueAt)}, and no live replica ` +
        `runs them.${didYouMean(
          name,
          handled.filter((other) => other !== name),
        )} They wait until ` +
        `one starts that has @OnSchedule('${name}') and its timers on.`,
    );
    runtime.report(error, { name, source: 'cluster' });
  }
}
