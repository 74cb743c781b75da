import { randomBytes } from 'node:crypto';

/** Names each acquisition of a lock: a random id for this app instance, then a count. */
export class OwnerIds {
  readonly processId = randomBytes(9).toString('base64url');
  private count = 0;

  next(): string {
    return `${this.processId}.${(++this.count).toString(36)}`;
  }

  isOurs(owner: string): boolean {
    return owner.startsWith(this.processId);
  }
}
