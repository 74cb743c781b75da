import type { Holder } from './holders.js';
import type { LockRecord } from './lock-record.js';
import { type ArrayFormat, FORMAT_VERSION } from './record-format.js';

type Grant = [owner: string, until: number];
type Fields = [
  version: number,
  fence: number,
  holder: Grant | [],
  waiters?: Grant[],
  rank?: [value: number, keepUntil: number],
];

export const lockFormat: ArrayFormat<LockRecord> = {
  encode({ fence, holders, waiters, rank }) {
    const start = `[${FORMAT_VERSION},${fence},${holders[0] ? grantText(holders[0]) : '[]'}`;
    if (!waiters && !rank) return `${start}]`;
    const line = `[${waiters?.map(grantText).join() ?? ''}]`;
    return rank ? `${start},${line},[${rank.value},${rank.keepUntil}]]` : `${start},${line}]`;
  },

  decode([, fence, holder, waiters, rank]: Fields) {
    return {
      v: FORMAT_VERSION,
      fence,
      holders: holder.length === 0 ? [] : [grantFrom(holder)],
      waiters: waiters?.length ? waiters.map(grantFrom) : undefined,
      rank: rank && { value: rank[0], keepUntil: rank[1] },
    };
  },
};

// Owner ids are URL-safe, so they need no escaping.
function grantText({ owner, until }: Holder): string {
  return `["${owner}",${until}]`;
}

function grantFrom([owner, until]: Grant): Holder {
  return { owner, until };
}
