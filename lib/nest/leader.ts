import { type Candidacy, Candidate } from '../coordination/candidate.js';
import { isProduction, yieldsToProduction } from '../tasks/disagreements/production.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { outsideContext } from '../support/context.js';
import { naming } from '../support/errors.js';
import { readText } from '../support/options.js';
import { identityOf, invoker } from './invoke.js';
import { mark, type Mark } from './marks.js';
import { warnIfModuleIsMissing } from './missing-module.js';
import { labelOf, misplaced, type Provider } from './providers.js';

/**
 * Calls a method on one replica, with a `Lock`. That replica leads until the lock's signal aborts,
 * even if the method returns. Stop the work then: another replica is called once it has ended.
 */
export function Leader(name: string): MethodDecorator {
  return (target, member, descriptor) => {
    mark('Leader', name)(target, member, descriptor);
    if (typeof target === 'function') return;
    warnIfModuleIsMissing(target, `@Leader on ${target.constructor.name}.${String(member)}`);
  };
}

/** The app's `@Leader` methods. */
export class Leaders {
  /** The method that has each name. */
  private readonly labels = new Map<string, string>();
  private readonly instances = new Set<unknown>();
  private readonly unstarted: Candidacy[] = [];
  private isStarted = false;
  private hasWarned = false;

  constructor(private readonly scheduler: Scheduler) {}

  add(providers: readonly Provider[]): void {
    for (const provider of providers) {
      const marks = provider.marks.filter(({ decorator }) => decorator === 'Leader');
      if (marks.length === 0 || this.instances.has(identityOf(provider))) continue;
      this.instances.add(identityOf(provider));
      this.unstarted.push(...marks.map((each) => this.candidacyOf(provider, each)));
    }
    if (this.isStarted) this.start();
  }

  /** For a process that schedules. What is added later starts at once. */
  start(): void {
    this.isStarted = true;
    for (const candidacy of this.unstarted.splice(0)) {
      void outsideContext(() => new Candidate(this.scheduler.runtime, candidacy).run());
    }
  }

  private candidacyOf(provider: Provider, mark: Mark): Candidacy {
    const refuse = (why: string): Error => misplaced(provider.type, mark, why);
    if (mark.member === undefined) throw refuse('has no effect on a class. Put it on a method.');
    const label = labelOf(provider.type, mark.member);
    const name = naming(`@Leader on ${label}`, () => readText('Its name', mark.args[0]));
    if (this.labels.has(name)) {
      throw refuse(
        `has the name "${name}", as ${this.labels.get(name)} has, so only one of them would run. ` +
          `Give it a name of its own, or provide its class in one module only.`,
      );
    }
    this.labels.set(name, label);
    const invoke = invoker(provider, mark.member);
    return { name, lead: (lock) => invoke([lock], lock.signal), mayLead: () => this.mayLead() };
  }

  private mayLead(): boolean {
    const { profile, replica } = this.scheduler.clusters[0]!;
    if (!yieldsToProduction(profile)) return true;
    const { members } = replica.view;
    // Until this replica has seen itself, it has not seen the others either.
    if (!members.some(isProduction)) return members.length > 0;
    if (!this.hasWarned) {
      this.scheduler.runtime.log.warn(
        `This replica, whose environment is "${profile.environment}", leads nothing, because ` +
          `production uses its store under the default namespace. Give each its own "namespace".`,
      );
    }
    this.hasWarned = true;
    return false;
  }
}
