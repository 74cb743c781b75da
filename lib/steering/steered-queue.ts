import type { Job, Queue } from 'bullmq';
import type { Runtime } from '../coordination/runtime.js';
import { identityKey } from '../jobs/identity.js';
import { lineName, readLineName } from '../jobs/lines/labels.js';
import type { LineState, LineStore } from '../jobs/lines/line-store.js';
import { openLines } from '../jobs/lines/open-lines.js';
import { type QueueView, viewOf } from '../jobs/lines/queue-view.js';
import { KINDS } from '../jobs/policy.js';
import type { PolicyTable, PublishedPolicy } from '../jobs/policy-table.js';
import type { StampedOptions } from '../jobs/stamp.js';

/** One id under one policy. */
export interface Line {
  readonly name: string;
  readonly id: string;
  /** A line can outlast its policy by up to an hour. */
  readonly policy: PublishedPolicy | undefined;
  readonly label: string;
}

/** A queue with the policies that its workers have published, and those that this process knows. */
export class SteeredQueue {
  readonly view: QueueView;
  policies: readonly PublishedPolicy[] = [];

  /** `name` tells it from the app's other queues. */
  constructor(
    readonly runtime: Runtime,
    readonly name: string,
    readonly queue: Queue,
    readonly table: PolicyTable | undefined,
  ) {
    this.view = viewOf(queue);
  }

  async readPolicies(): Promise<void> {
    const published = JSON.parse((await this.view.policies()) ?? '[]') as PublishedPolicy[];
    const all = [...published, ...(this.table?.linePolicies ?? [])];
    this.policies = [...new Map(all.map((policy) => [policy.lineKey, policy])).values()];
  }

  get store(): LineStore {
    return openLines(this.queue);
  }

  /** On the clock by which lines close and open. */
  get now(): number {
    return Math.floor(this.runtime.backend().session.now());
  }

  /** Each line that the id can have. Nothing tells which policy an id is meant for. */
  linesOf(id: string): Line[] {
    return this.policies.flatMap((policy) => {
      const idInName = idUnder(policy, id);
      if (idInName === undefined) return [];
      return { name: lineName(policy.lineKey, idInName), id, policy, label: policy.label };
    });
  }

  lineNamed(name: string): Line {
    const { policyKey, id } = readLineName(name);
    const policy = this.policies.find(({ lineKey }) => lineKey === policyKey);
    const jobName = policy?.mode === 'debounce' ? policy.job : undefined;
    const isPlain = jobName !== undefined && !id.includes('~');
    const label = policy?.label ?? policyKey;
    return { name, id: isPlain ? id.slice(jobName.length + 1) : id, policy, label };
  }

  /** A worker's label goes before the producer's. */
  async labelOf({ id, opts }: Job): Promise<string> {
    return (await this.view.labelOf(id!)) ?? (opts as StampedOptions).scheduling?.lines ?? '';
  }

  read({ name }: Line): Promise<LineState> {
    return this.store.run('read', { name });
  }
}

/** A published policy has lost its functions, but its key tells. */
export function hasIdOption({ lineKey, mode, job = '*' }: PublishedPolicy): boolean {
  return lineKey.startsWith(`${KINDS[mode]}.${job}.each`);
}

/** What stands for an id in the name of its line, if the policy can have a line for it. */
function idUnder(policy: PublishedPolicy, id: string): string | undefined {
  const { mode, job } = policy;
  if (mode === 'debounce') {
    // Such a line is named `job name/id`. Where the policy has no job name, the id must bring it.
    if (job === undefined) return id.includes('/') ? id : undefined;
    return id.includes('~') && id.includes('/') ? id : identityKey(job, id);
  }
  if (hasIdOption(policy)) return id;
  const onlyId = mode === 'without-overlapping' ? (job ?? id) : '*';
  return id === onlyId ? id : undefined;
}
