import { randomBytes } from 'node:crypto';

/** Names each acquisition of a lock: a random id for this app instance, then a count. */
export class OwnerIds {
  readonly processId = randomBytes(9).toString('base64url');
  private count = 0;

  constructor(private readonly usualLeaseMs: number) {}

  /** A lease of unusual length is part of the name, since it is also how far a stall extends it. */
  next(leaseMs = this.usualLeaseMs): string {
    const owner = `${this.processId}.${(++this.count).toString(36)}`;
    return leaseMs === this.usualLeaseMs ? owner : `${owner}.${leaseMs}`;
  }

  isOurs(owner: string): boolean {
    return owner.startsWith(this.processId);
  }
}

/** A bare process id is an owner too. `leaseMs` is absent if it is the usual one of the process. */
export function readOwner(owner: string): { processId: string; leaseMs: number | undefined } {
  const [processId, , leaseMs] = owner.split('.');
  return { processId: processId!, leaseMs: Number(leaseMs) || undefined };
}
