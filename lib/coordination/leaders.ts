import { readOwner } from './owner-ids.js';
import { FOREVER_MS, type Versioned } from './record-format.js';
import type { Runtime } from './runtime.js';
import { type RecordKind, StoredRecord } from './stored-record.js';

/** Every name that has had a leader, so that a process without its code knows which locks to read. */
interface NamesRecord extends Versioned<1> {
  readonly names: readonly string[];
}

const namesKind: RecordKind<NamesRecord> = { version: 1, ttlMs: () => FOREVER_MS };

export function leaderKey(runtime: Runtime, name: string): string {
  return runtime.key('leader', name);
}

export function listLeader(runtime: Runtime, name: string): void {
  const withName = (record: NamesRecord = { v: 1, names: [] }): NamesRecord | undefined =>
    record.names.includes(name) ? undefined : { ...record, names: [...record.names, name].sort() };
  void runtime.backend().pendingWrites.send(() => namesRecord(runtime).change(withName));
}

/** The id of the replica that leads, for each name that has a leader. */
export async function readLeaders(runtime: Runtime): Promise<{ name: string; replica: string }[]> {
  const { locks, stalls } = runtime.backend();
  const names = (await namesRecord(runtime).read())?.names ?? [];
  const leaders = names.map(async (name) => {
    const holder = (await locks.gate(leaderKey(runtime, name)).record.read())?.holder;
    if (!holder || (await stalls.isOver(holder))) return [];
    return [{ name, replica: readOwner(holder.owner).processId }];
  });
  return (await Promise.all(leaders)).flat();
}

function namesRecord(runtime: Runtime): StoredRecord<NamesRecord> {
  return new StoredRecord(runtime.backend().session, runtime.key('leaders', 'all'), namesKind);
}
