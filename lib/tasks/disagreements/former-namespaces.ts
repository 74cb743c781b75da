import { keysIn } from '../../coordination/keys.js';
import { Membership } from '../../coordination/membership.js';
import { FOREVER_MS, type Versioned } from '../../coordination/record-format.js';
import { StoreSession } from '../../coordination/store-session.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import { ignore } from '../../support/contain.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { counted } from '../../support/text.js';
import type { Cluster } from '../cluster.js';
import type { Declaration, Profile } from '../declaration.js';
import { NEVER } from '../stored/stored-state.js';

/** The default namespaces that have had a handler of one name, with their first and latest boot. */
interface NamespacesRecord extends Versioned<1> {
  readonly boots: readonly (readonly [namespace: string, first: number, latest: number])[];
}

interface Former {
  readonly namespace: string;
  readonly handler: string;
}

const namespacesKind: RecordKind<NamespacesRecord> = { version: 1, ttlMs: () => FOREVER_MS };
const sharedKey = keysIn('nestjs-scheduling');

const MOST_NAMESPACES = 50;
const NO_LOG = { log: ignore, warn: ignore, error: ignore };

/**
 * Reports stored schedules that a change of the default namespace has left behind, as when a package
 * is renamed. They are in a namespace that has had the same handler, and no boot since this one's first.
 */
export class FormerNamespaces {
  /** What is wrong at present, for the health indicator. */
  conflicts: string[] = [];
  /** An ACL may refuse the keys of other namespaces, which is no outage of ours. */
  private readonly session: StoreSession;
  private readonly reported = new Set<string>();

  constructor(
    private readonly cluster: Pick<Cluster, 'runtime' | 'session' | 'stalls' | 'profile'>,
  ) {
    this.session = new StoreSession(cluster.session.store, cluster.runtime.clock, NO_LOG);
  }

  /** It begins a moment after the boot, so that a refusal fails no batch with the boot's own calls. */
  watch(): void {
    const { isNamespaceExplicit, handlers = [] } = this.cluster.profile;
    if (isNamespaceExplicit || handlers.length === 0) return;
    this.after(1.3 * SECOND, async () => {
      const found = await Promise.all(handlers.map((handler) => this.noteBoot(handler)));
      await this.look(found.flat());
    });
  }

  /** Resolves to the namespaces that this one may have replaced. */
  private noteBoot(handler: string): Promise<Former[]> {
    const own = this.cluster.runtime.settings.namespace;
    const record = new StoredRecord(this.session, sharedKey('namespaces', handler), namespacesKind);
    return record.update((stored, time) => {
      const now = Math.floor(time);
      const [, first = now] = stored?.boots.find(([namespace]) => namespace === own) ?? [];
      const others = stored?.boots.filter(([namespace]) => namespace !== own) ?? [];
      const boots = [...others, [own, first, now] as const].slice(-MOST_NAMESPACES);
      const former = others.filter(([, , latest]) => latest <= first);
      const result = former.map(([namespace]) => ({ namespace, handler }));
      return { next: { ...stored, v: 1, boots }, result };
    });
  }

  /** It looks again for as long as any has schedules, since their replicas may go or come back. */
  private async look(candidates: readonly Former[]): Promise<void> {
    const counts = await Promise.all(candidates.map((one) => this.count(one)));
    const conflicts: string[] = [];
    for (const [index, former] of candidates.entries()) {
      if (counts[index] === 0 || (await this.isHandled(former))) continue;
      conflicts.push(this.report(former, counts[index]!));
    }
    this.conflicts = conflicts;
    if (counts.some(Boolean)) {
      this.after(MINUTE, () => this.look(candidates).catch(() => this.watch()));
    }
  }

  private async count({ namespace, handler }: Former): Promise<number> {
    const collection = keysIn(namespace)('stored', handler);
    const { count } = await this.session.askIndex('read', async (index) => ({
      count: await index.count(collection, { through: NEVER }),
      now: undefined,
    }));
    return count;
  }

  private async isHandled({ namespace, handler }: Former): Promise<boolean> {
    const backend = { session: this.session, stalls: this.cluster.stalls };
    const replicas = new Membership<Profile, Declaration>(backend, keysIn(namespace), Infinity);
    await replicas.refresh([], undefined);
    return replicas.view.members.some(({ profile }) => profile.handlers?.includes(handler));
  }

  private report({ namespace, handler }: Former, count: number): string {
    const { settings, report } = this.cluster.runtime;
    const message =
      `The namespace "${namespace}" has ${counted(count, 'stored schedule')} of "${handler}" and no ` +
      `live replica, and this app's default namespace is "${settings.namespace}". If the package has ` +
      `been renamed, set the "namespace" option to "${namespace}". If not, set it to "${settings.namespace}".`;
    const key = `${namespace}\n${handler}`;
    if (!this.reported.has(key)) {
      report(new SchedulingError('NAMESPACE_CONFLICT', message), {
        name: handler,
        source: 'cluster',
      });
    }
    this.reported.add(key);
    return message;
  }

  private after(delayMs: number, work: () => Promise<void>): void {
    const { clock, workload } = this.cluster.runtime;
    clock.setTimer(() => {
      if (!workload.isStopping) workload.chore(work()).catch(ignore);
    }, delayMs);
  }
}
