import type { TaskEvent, Transition } from './commands.js';
import { overdueSince } from './due.js';
import {
  type Conditions,
  copyOf,
  type Gap,
  gapsOf,
  type OpenRun,
  type Span,
  type TaskState,
  withGap,
} from './task-state.js';

/** A transition that is being worked out, with the small steps that several commands share. */
export class Draft<State extends TaskState = TaskState> implements Transition {
  readonly events: TaskEvent[] = [];
  /** In whole milliseconds, as it is stored. */
  readonly now: number;
  state: State;

  constructor(
    private readonly original: State,
    readonly conditions: Conditions,
  ) {
    this.now = Math.floor(conditions.now);
    this.state = original;
  }

  /** The first change copies the state, and the others alter that copy. So read an old value first. */
  set(changes: Partial<State> | Partial<TaskState>): void {
    if (this.state === this.original) this.state = copyOf(this.original);
    Object.assign(this.state, changes);
  }

  /** The run that holds the lock under that owner. */
  heldRun(owner: string): OpenRun | undefined {
    const run = this.state.open.find((open) => open.owner === owner);
    return run?.status === 'running' || run?.status === 'restored' ? run : undefined;
  }

  /** Replaces a run, or with no `next` removes it. */
  setRun(owner: string, next?: OpenRun): void {
    const { open } = this.state;
    const index = open.findIndex((run) => run.owner === owner);
    if (index !== -1) this.set({ open: next ? open.with(index, next) : open.toSpliced(index, 1) });
  }

  addGap(gap: Gap): void {
    this.set({ gaps: withGap(this.state.gaps, gap) });
  }

  /** No replica has overruled the filter, so the declined occurrence joins the gaps. */
  settleDeclined(): void {
    if (!this.state.declined) return;
    this.set({ gaps: gapsOf(this.state), declined: undefined, declinedWith: undefined });
  }

  owe(since: number): void {
    if (this.state.health === 'ok') this.set({ health: 'owed', noSuccessSince: since });
  }

  settleDebt(): void {
    if (this.state.health !== 'ok') this.set({ health: 'ok', noSuccessSince: undefined });
  }

  flagOverdue(): void {
    if (this.state.health !== 'owed') return;
    const dueAt = overdueSince(this.state, this.conditions);
    if (dueAt === undefined) return;
    this.set({ health: 'overdue' });
    this.events.push({ type: 'overdue', dueAt });
  }
}

export function spanAt(instant: number): Span {
  return { count: 1, from: instant, to: instant };
}
