import { SchedulingError } from '../../support/errors.js';
import type { Cluster } from '../cluster.js';
import type { Peer } from '../declaration.js';
import type { LocalTask } from '../task.js';
import { isProduction, isProductions, SEPARATE } from './production.js';

/** A sign that this replica shares its store with something that it was not meant to. */
interface Conflict {
  /** Stays the same for as long as the conflict does, whichever replica is on the other side. */
  readonly key: string;
  readonly name: string;
  readonly message: string;
}

const MOST_NAMED = 5;

/** Says once where this replica differs from the others. */
export class Conflicts {
  private current: Conflict[] = [];
  private readonly followed = new WeakMap<LocalTask, string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly local: ReadonlyMap<string, LocalTask>,
  ) {}

  /** What is wrong at present, for the health indicator. */
  get messages(): string[] {
    return this.current.map(({ message }) => message);
  }

  /** For after the tasks have been assigned anew. */
  review(): void {
    const { cluster, current: before } = this;
    if (cluster.profile.role !== 'observer') this.noteFollowing();
    this.current = cluster.profile.isNamespaceExplicit ? [] : this.findConflicts();
    for (const { key, name, message } of this.current) {
      if (before.some((conflict) => conflict.key === key)) continue;
      const error = new SchedulingError('NAMESPACE_CONFLICT', message);
      cluster.runtime.report(error, { name, source: 'cluster' });
    }
  }

  private noteFollowing(): void {
    const tasks = [...this.local.values()].filter((task) => {
      const { role, calendar } = task.assignment;
      const follows = calendar !== task.definition.calendar && (task.isWatched || role === 'spare');
      return follows && this.followed.get(task) !== calendar.identity;
    });
    const [first] = tasks;
    if (!first) return;
    for (const task of tasks) this.followed.set(task, task.calendar.identity);
    this.cluster.runtime.log.warn(
      `Another replica has declared a different schedule for ${listed(tasks)}, and this one follows ` +
        `it. "${first.name}" runs on ${first.calendar.label} instead of ` +
        `${first.definition.calendar.label}. If no deploy explains that, set the "timezone" ` +
        `option, and give every replica the same expression.`,
    );
  }

  private findConflicts(): Conflict[] {
    const { cluster } = this;
    // Production's health must not depend on what staging does, which is told that it stands back.
    const peers = cluster.peers().filter((peer) => isProduction(peer) === isProduction(cluster));
    const conflicts = [this.withProduction(), this.overPrefix(peers), this.overCode(peers)];
    return conflicts.filter((conflict) => conflict !== undefined);
  }

  private withProduction(): Conflict | undefined {
    const { profile } = this.cluster;
    const tasks = [
      ...[...this.local.values()].filter(({ assignment }) => assignment.role === 'standing-back'),
      ...(profile.handlers ?? [])
        .filter((name) => isProductions(this.cluster, { handler: name }))
        .map((name) => ({ name })),
    ];
    if (!tasks[0] || profile.role === 'observer') return undefined;
    const message =
      `This replica, whose environment is "${profile.environment}", does not run ${listed(tasks)}, ` +
      `because production uses ${this.sharedPlace()}. ${SEPARATE}`;
    return { key: 'production', name: tasks[0].name, message };
  }

  private overPrefix(peers: readonly Peer[]): Conflict | undefined {
    const own = this.cluster.profile.queuePrefix;
    const peer = peers.find(({ profile }) => own && (profile.queuePrefix ?? own) !== own);
    if (!peer) return undefined;
    const message =
      `This replica has the BullMQ prefix "${own}" and ${nameOf(peer)} has ` +
      `"${peer.profile.queuePrefix}". They look like two deployments, yet they split their tasks, ` +
      `because both use ${this.sharedPlace()}. ${SEPARATE}`;
    return { key: 'prefix', name: this.cluster.runtime.settings.namespace, message };
  }

  private overCode(peers: readonly Peer[]): Conflict | undefined {
    const { profile } = this.cluster;
    // The crontab command has an entry file of its own, whichever app it boots.
    const isApp = (peer: Pick<Peer, 'profile'>): boolean => peer.profile.role === 'scheduler';
    for (const peer of isApp({ profile }) ? peers.filter(isApp) : []) {
      if (peer.profile.entry === profile.entry) continue;
      const tasks = [...this.local.values()].filter(({ name, declaration: { code } }) => {
        return code !== undefined && (peer.declarations.get(name)?.code ?? code) !== code;
      });
      if (!tasks[0]) continue;
      const message =
        `${profile.entry} and ${peer.profile.entry} on ${nameOf(peer)} have different code for ` +
        `${listed(tasks)}. They look like two apps, yet they split the occurrences, because both ` +
        `use ${this.sharedPlace()}. Give each task its own name. Or: ${SEPARATE}`;
      return { key: 'code', name: tasks[0].name, message };
    }
    return undefined;
  }

  private sharedPlace(): string {
    const { session, runtime } = this.cluster;
    return `the ${session.store.name} store under the default namespace "${runtime.settings.namespace}"`;
  }
}

function listed(tasks: readonly { name: string }[]): string {
  const names = tasks.slice(0, MOST_NAMED).map(({ name }) => `"${name}"`);
  const rest = tasks.length - names.length;
  return names.join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

function nameOf({ heartbeat }: Peer): string {
  return `${heartbeat.host} (pid ${heartbeat.pid})`;
}
