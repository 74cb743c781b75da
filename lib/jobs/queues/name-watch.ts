import { didYouMean, show } from '../../support/text.js';
import type { Policy } from '../policy.js';
import type { PolicyTable } from '../policy-table.js';

/** How many jobs of other names it takes to doubt a `job` option that resembles none of them. */
const SUSPICIOUS_COUNT = 5;

/** Warns, once, of a policy whose `job` option matches nothing while other names arrive. */
export class NameWatch {
  private readonly named: ReadonlySet<string | undefined>;
  private readonly unmatched: Set<Policy>;
  private othersSeen = 0;

  constructor(
    private readonly queueName: string,
    { all }: PolicyTable,
    private readonly warn: (message: string) => void,
  ) {
    this.named = new Set(all.map(({ job }) => job));
    this.unmatched = new Set(all.filter(({ job }) => job !== undefined));
  }

  /** Takes note of a job that is dispatched or processed. */
  note(name: string): void {
    if (this.unmatched.size === 0) return;
    const isOther = !this.named.has(name);
    if (isOther) this.othersSeen++;
    for (const policy of this.unmatched) {
      if (policy.job === name) this.unmatched.delete(policy);
      else if (isOther) this.doubt(policy, String(name));
    }
  }

  private doubt(policy: Policy, name: string): void {
    const hint = didYouMean(policy.job!, [name]);
    if (!hint && this.othersSeen < SUSPICIOUS_COUNT) return;
    this.unmatched.delete(policy);
    this.warn(
      `${policy.label} is for jobs named ${show(policy.job)}. So far this process has seen none ` +
        `on the queue "${this.queueName}", only others such as ${show(name)}, to which it does ` +
        `not apply.${hint || ' Check its { job } option if that is unexpected.'}`,
    );
  }
}
