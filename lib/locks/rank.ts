/** A holder's place in some order, for work that must not follow newer work. */
export interface RankRequest {
  readonly value: number;
  /** How long the lock must remember it, beyond the time that any free lock is kept. */
  readonly keepMs: number;
}

/** The highest rank that a lock was granted to. */
export interface Rank {
  readonly value: number;
  readonly keepUntil: number;
}

export function raiseRank(
  rank: Rank | undefined,
  request: RankRequest | undefined,
  now: number,
): Rank | undefined {
  if (!request) return rank;
  return {
    value: Math.max(rank?.value ?? 0, request.value),
    keepUntil: Math.max(rank?.keepUntil ?? 0, Math.floor(now) + request.keepMs),
  };
}
