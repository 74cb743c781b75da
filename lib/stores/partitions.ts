/** How many parts a collection has. Replicas share out the parts, and a Cluster spreads them. */
export const PARTITIONS = 16;

export const ALL_PARTITIONS: readonly number[] = Array.from({ length: PARTITIONS }, (_, n) => n);

/** The partition of an id, from 0 to `PARTITIONS - 1`. Stored data depends on it never changing. */
export function partitionOf(id: string): number {
  // FNV-1a over the UTF-16 units. Its low bits mix poorly, so the high half is folded into them.
  let hash = 0x811c9dc5;
  for (let at = 0; at < id.length; at++) hash = Math.imul(hash ^ id.charCodeAt(at), 0x01000193);
  return ((hash ^ (hash >>> 16)) >>> 0) % PARTITIONS;
}
