import type { Versioned } from '../../coordination/record-format.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import type { Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { MINUTE } from '../../support/duration.js';
import type { Cluster } from '../cluster.js';
import type { LocalTask } from '../task.js';

/** The tasks that one replica has run for one instant, and that are at rest again. */
interface FinishedRecord extends Versioned<1> {
  readonly scheduledAt: number;
  readonly hashes: number[];
}

const finishedKind: RecordKind<FinishedRecord> = { version: 1, ttlMs: () => MINUTE };

/** For fewer tasks a list saves nothing, and more would not fit in a value. */
const LISTED = { least: 8, most: 15_000 };
/** Short enough for a long list to be written again before the backups look. */
const WRITE_DELAY_MS = 150;

/**
 * Spares backups a read of each task. A replica lists the runs that it has finished under one key,
 * and its backups read only the tasks that are missing there. A list that is late or lost costs
 * those reads, and nothing else.
 */
export class FinishedRuns {
  private list: FinishedRecord = { v: 1, scheduledAt: 0, hashes: [] };
  private timer: Timer | undefined;

  constructor(private readonly cluster: Pick<Cluster, 'runtime' | 'session' | 'replica'>) {}

  add(task: LocalTask, scheduledAt: number): void {
    const { replica, runtime } = this.cluster;
    if (replica.view.members.length < 2 || scheduledAt < this.list.scheduledAt) return;
    if (scheduledAt > this.list.scheduledAt) this.list = { v: 1, scheduledAt, hashes: [] };
    const { hashes } = this.list;
    if (hashes.length === LISTED.most || hashes.push(task.hash) < LISTED.least) return;
    this.timer ??= runtime.clock.setTimer(() => this.write(), WRITE_DELAY_MS);
  }

  /** Those of `tasks` that their preferred replicas have run since they were read. Their records remember it. */
  async among(tasks: readonly LocalTask[]): Promise<Set<LocalTask>> {
    if (tasks.length < LISTED.least) return new Set();
    const { session, replica } = this.cluster;
    const ids = [...new Set(tasks.map(({ assignment }) => assignment.preferred!))];
    const records = ids.map((id) => new StoredRecord(session, this.keyOf(id), finishedKind));
    await replica.read(records);
    const instants = new Map<number, number>();
    for (const { value } of records) {
      for (const hash of value?.hashes ?? []) instants.set(hash, value!.scheduledAt);
    }
    return new Set(tasks.filter(({ record, hash }) => record.learnOfRun(instants.get(hash) ?? 0)));
  }

  private write(): void {
    const { session, replica, runtime } = this.cluster;
    this.timer = undefined;
    const writing = session.write(this.keyOf(replica.id), JSON.stringify(this.list), MINUTE);
    runtime.workload.chore(writing).catch(ignore);
  }

  private keyOf(replicaId: string): string {
    return this.cluster.runtime.key('finished', replicaId);
  }
}
