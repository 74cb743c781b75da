import { FOREVER_MS, type Versioned } from '../../coordination/record-format.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import type { Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { MINUTE } from '../../support/duration.js';
import { isOutage, SchedulingError } from '../../support/errors.js';
import type { Cluster } from '../cluster.js';
import { iso } from '../reports.js';
import { stateFormat } from '../state/format.js';
import { numbersIn } from '../state/ranges.js';
import { isLive, mayResume, type OpenRun, runIdOf } from '../state/task-state.js';

/** The tasks that may have a run to resume. No other record tells of a task that nobody declares. */
interface ResumableRecord extends Versioned<1> {
  readonly names: readonly string[];
}

const resumableKind: RecordKind<ResumableRecord> = { version: 1, ttlMs: () => FOREVER_MS };
const taskKind = { ...stateFormat, ttlMs: () => FOREVER_MS };

/** How long a deploy gets to bring a task back. */
const GRACE_MS = MINUTE;
/** Names have up to 500 characters, and these fit in a value. */
const MOST_NAMES = 500;

/** Reports a run that waits to be resumed although no live replica has its task, as after a rename. */
export class Orphans {
  private readonly list: StoredRecord<ResumableRecord>;
  private readonly reported = new Set<string>();
  private timer: Timer | undefined;

  constructor(private readonly cluster: Pick<Cluster, 'runtime' | 'session' | 'replica'>) {
    const key = cluster.runtime.key('resumable', 'all');
    this.list = new StoredRecord(cluster.session, key, resumableKind);
  }

  /** For after each change of the replicas. */
  review(): void {
    const { replica, runtime } = this.cluster;
    const declared = replica.view.members.flatMap(({ declarations }) => [...declarations.values()]);
    const names = declared.filter(({ rules }) => rules.maxResumes).map(({ name }) => name);
    if (names.length > 0) runtime.workload.chore(this.editList(names, [])).catch(ignore);
    this.planLook();
  }

  /** The oldest replica looks for all. */
  private planLook(): void {
    const { replica, runtime } = this.cluster;
    this.timer?.cancel();
    const oldest = replica.view.members.find(({ profile }) => profile.role !== 'crontab');
    if (oldest?.id !== replica.id) return;
    this.timer = runtime.clock.setTimer(() => {
      if (runtime.workload.isStopping) return;
      runtime.workload.chore(this.look()).catch((error) => isOutage(error) && this.planLook());
    }, GRACE_MS);
  }

  private async look(): Promise<void> {
    const { replica, runtime, session } = this.cluster;
    const isUndeclared = (name: string): boolean =>
      !replica.view.members.some(({ declarations }) => declarations.has(name));
    const gone: string[] = [];
    for (const name of (await this.list.read())?.names.filter(isUndeclared) ?? []) {
      const state = await new StoredRecord(session, runtime.key('task', name), taskKind).read();
      const numbers = numbersIn(state?.parallel);
      const parallel = await Promise.all(
        numbers.map((number) => {
          const key = runtime.key('parallel', `${number}/${runtime.key('task', name)}`);
          return new StoredRecord(session, key, taskKind).read();
        }),
      );
      const runs = [state, ...parallel].flatMap((one) => one?.open.filter(wouldGoOn) ?? []);
      if (runs.length === 0) gone.push(name);
      for (const run of runs) {
        // Its process may still be shutting down.
        if (isLive(run, session.now())) this.planLook();
        else this.report(name, run);
      }
    }
    if (gone.length > 0) await this.editList([], gone.filter(isUndeclared));
  }

  private editList(added: readonly string[], removed: readonly string[]): Promise<void> {
    return this.list.change((list) => {
      const before = list?.names ?? [];
      const kept = before.filter((name) => !removed.includes(name));
      const names = [...new Set([...kept, ...added])].slice(0, MOST_NAMES);
      return names.length === before.length ? undefined : { ...list, v: 1, names };
    });
  }

  private report(name: string, run: OpenRun): void {
    const runId = runIdOf(run);
    if (this.reported.has(runId)) return;
    this.reported.add(runId);
    const error = new SchedulingError(
      'RUN_ORPHANED',
      `The run of "${name}" for ${iso(run.scheduledAt)} waits to be resumed, and no live replica ` +
        `declares that task. If it has been renamed, give it name(${JSON.stringify(name)}), and the ` +
        `run goes on from its checkpoint.`,
    );
    this.cluster.runtime.report(error, { name, runId, source: 'cluster' });
  }
}

function wouldGoOn(run: OpenRun): boolean {
  return run.status === 'interrupted' || (run.status === 'running' && mayResume(run));
}
