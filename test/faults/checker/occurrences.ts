import { type Entry, type EntryOf, ofType } from '../history.js';
import { type Fleet, HEARTBEAT_MS } from './fleet.js';
import type { Evidence } from './index.js';
import type { TaskPlan, Workload } from './plan.js';
import { byKey, groupBy, isResumable, isScheduled, type Run } from './runs.js';
import { endOfStretch } from './spans.js';

type Report = EntryOf<'report'>;

/** One scheduled instant of a task, and all that is known of it. */
export interface Occurrence {
  key: string;
  task: TaskPlan;
  scheduledAt: number;
  runs: Run[];
  /** What was reported of it, such as `missed`, and where that was first found. */
  reports: Map<string, Report['source']>;
}

/** A replica's own reason for standing aside, such as `shutting-down`, settles nothing. */
const NEVER_RAN = ['missed', 'overlap', 'no-room', 'paused', 'maintenance'];
const ACCOUNTS = [...NEVER_RAN, 'abandoned', 'failed', 'given-up', 'filter', 'replaced'];

/** Every instant on each task's schedule from its first run to its last. */
export function occurrencesIn(
  history: Entry[],
  runs: Run[],
  { tasks }: Workload,
  fleet: Fleet,
): Occurrence[] {
  const runsOf = byKey(runs);
  const reportsOf = byKey(ofType(history, 'report').filter(({ what }) => ACCOUNTS.includes(what)));
  return tasks.flatMap((task) =>
    occurrencesOf(task, runsOf.get(task.name) ?? [], reportsOf.get(task.name) ?? [], fleet),
  );
}

function occurrencesOf(task: TaskPlan, runs: Run[], reports: Report[], fleet: Fleet) {
  const { name: key, periodMs } = task;
  const runsAt = groupBy(runs.filter(isScheduled), (run) => run.scheduledAt!);
  const instants = [...runsAt.keys()].sort((a, b) => a - b);
  const all = new Map<number, Occurrence>();
  for (const scheduledAt of steps(instants[0], instants.at(-1)!, periodMs)) {
    all.set(scheduledAt, {
      key,
      task,
      scheduledAt,
      runs: runsAt.get(scheduledAt) ?? [],
      reports: new Map(),
    });
  }
  const within = ({ from, to }: Report) =>
    steps(from, to, periodMs).flatMap((at) => all.get(at) ?? []);
  const isExact = ({ from, to, count }: Report) => count === (to - from) / periodMs + 1;

  for (const report of reports.toSorted((a, b) => a.source.localeCompare(b.source))) {
    if (isExact(report)) note(report, within(report));
  }
  // A history row can fold stretches that lie apart. It accounts for no more than its count.
  const folded = reports.filter((row) => !isExact(row));
  for (const report of folded) {
    const ends = [report.from, report.to].flatMap((at) => all.get(at) ?? []);
    note(report, ends.slice(0, report.count));
  }
  for (const report of folded) {
    const known = within(report).filter(({ reports }) => reports.has(report.what));
    const open = within(report).filter((one) => isUnaccounted(one) && !mayBePaused(one, fleet));
    note(report, open.slice(0, Math.max(report.count - known.length, 0)));
  }
  return [...all.values()];
}

export function steps(from: number, to: number, step: number) {
  const length = from === undefined ? 0 : Math.floor((to - from) / step) + 1;
  return Array.from({ length }, (_, index) => from + index * step);
}

function note({ what, source }: Report, occurrences: Occurrence[]) {
  for (const { reports } of occurrences) if (!reports.has(what)) reports.set(what, source);
}

function isUnaccounted({ runs, reports }: Occurrence) {
  return runs.length === 0 && reports.size === 0;
}

function mayBePaused({ task, scheduledAt }: Occurrence, fleet: Fleet) {
  return fleet.mayBePaused(task, scheduledAt, scheduledAt);
}

export const label = ({ key, scheduledAt }: { key: string; scheduledAt?: number }) =>
  `${key} at ${scheduledAt}`;

export function startedTwice({ runs }: { runs: Run[] }) {
  const starts = runs.filter(({ scheduledAt }) => scheduledAt !== undefined);
  const nameOf = (run: Run) => label(run) + (run.resumed ? `, resumption ${run.resumed},` : '');
  return [...groupBy(starts, nameOf)]
    .filter(([, starts]) => starts.length > 1)
    .map(([name, starts]) => `${name} started on pids ${starts.map(({ pid }) => pid).join(', ')}`);
}

export function startedEarly({ runs }: { runs: Run[] }) {
  return runs
    .filter(({ lateMs = 0 }) => lateMs < 0)
    .map((run) => `${label(run)} started ${-run.lateMs!} ms early`);
}

/** The losses of data for which the occurrence fell due between the task's last start and the repair. */
function lossesAround(one: Occurrence, { runs, fleet }: Evidence): number[] {
  if (fleet.losses.length === 0) return [];
  return fleet.lossesUnderRepair(one.scheduledAt, nextStartAfter(one, runs) + fleet.slackMs);
}

/** The replicas that are left after such a loss cannot always tell what became of the occurrence. */
function isInDoubt(one: Occurrence, evidence: Evidence): boolean {
  return lossesAround(one, evidence).length > 0;
}

function nextStartAfter({ key, scheduledAt }: Occurrence, runs: Run[]): number {
  const isLater = (run: Run) => run.key === key && run.scheduledAt! > scheduledAt && !run.resumed;
  return runs.find(isLater)?.at ?? Infinity;
}

/** A pause accounts for what falls in it. The history does not say which server a skip was on. */
export function vanished(evidence: Evidence) {
  const { occurrences, fleet } = evidence;
  // Where every replica is well, one that has followed the task outlives a loss and reports it.
  const isForgotten = (one: Occurrence) =>
    lossesAround(one, evidence).some(
      (at) => !fleet.isCalm(at - one.task.periodMs, at + HEARTBEAT_MS),
    );
  return occurrences
    .filter((occurrence) => isUnaccounted(occurrence) && occurrence.task.onlyOn === undefined)
    .filter((occurrence) => !mayBePaused(occurrence, fleet) && !isForgotten(occurrence))
    .map((occurrence) => `${label(occurrence)} neither started nor was reported`);
}

/** A run that is put back after a loss of data may have ended well, so nobody calls it abandoned. */
export function diedUnreported({ occurrences, fleet }: Evidence) {
  const wasLost = ({ key, pid, at }: Run) => {
    const lapsedAt = (fleet.processOf(pid)?.diedAt ?? at) + fleet.leaseOf(key);
    return fleet.wasRepairing(at, endOfStretch(fleet.unrest, lapsedAt) + HEARTBEAT_MS);
  };
  return occurrences
    .filter(({ runs }) => runs.some((run) => !run.end && !isResumable(run) && !wasLost(run)))
    .filter(({ reports }) => !reports.has('abandoned'))
    .map((occurrence) => `${label(occurrence)} never ended, and was not reported as abandoned`);
}

/** After a loss of data, a replica reports as missed what may have started since it last looked. */
export function reportedFalsely(evidence: Evidence) {
  const { occurrences, fleet } = evidence;
  const isGuess = (one: Occurrence) =>
    isInDoubt(one, evidence) ||
    fleet.wasRepairing(
      one.scheduledAt,
      endOfStretch(fleet.unrest, one.scheduledAt + one.task.periodMs),
    );
  return occurrences
    .filter(({ runs, reports }) => runs.length > 0 && NEVER_RAN.some((what) => reports.has(what)))
    .filter((occurrence) => !isGuess(occurrence))
    .map((occurrence) => `${label(occurrence)} ran, yet was reported as skipped or missed`);
}

/** Only a claim that is taken back, a pause, which ends a backlog, or a loss of data may cost such a task an occurrence. */
export function missedDespiteCatchUp(evidence: Evidence) {
  const { occurrences, history, fleet } = evidence;
  const unanswered = byKey(ofType(history, 'unanswered'));
  const mayBeWithdrawn = ({ key, scheduledAt }: Occurrence) =>
    unanswered
      .get(key)
      ?.some(({ at }) => scheduledAt <= at && at <= endOfStretch(fleet.unrest, scheduledAt));
  return occurrences
    .filter(
      ({ task, runs, reports }) => task.catchesUp && runs.length === 0 && reports.has('missed'),
    )
    .filter(
      (one) => !fleet.mayBePaused(one.task, one.scheduledAt, nextStartAfter(one, evidence.runs)),
    )
    .filter((one) => !isInDoubt(one, evidence) && !mayBeWithdrawn(one))
    .map((occurrence) => `${label(occurrence)} was missed, and not caught up`);
}
