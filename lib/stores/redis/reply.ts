import type { Waiting } from '../shared/batcher.js';
import type { SwapResult } from '../store.js';
import { unescape } from './script-text.js';

/** What a script returns. A list of one is sent as its only part. */
export type Reply = number | string | Parts;
export type Parts = readonly (string | number)[];

/** Sends EVAL with these arguments. */
export type Evaluate = (args: string[]) => Promise<Reply>;

/** Lua that begins a `reply` with the clock in microseconds, or 0 if scripts may not call TIME. */
export const START_REPLY = `
local time = redis.pcall('TIME')
local reply = {time.err and 0 or time[1] * 1e6 + time[2]}`;

export function partsOf(reply: Reply): Parts {
  return typeof reply === 'object' ? reply : [reply];
}

/** The server's clock in epoch milliseconds, if the script could read it. */
export function timeOf(reply: Reply): number | undefined {
  return Number(partsOf(reply)[0]) / 1000 || undefined;
}

/**
 * Reads what a script says of a batch, key by key. After the clock it has a position and a value
 * for each key that a read found or a swap failed on. A key that Redis refused to write has a
 * negative position and the reason, since an error would end the script and fail the others too.
 */
export class Reports {
  readonly refusals: Error[] = [];
  private readonly parts: Parts;
  private readonly swapped: SwapResult;
  private position = 0;
  private cursor = 1;

  constructor(
    reply: Reply,
    readonly now: number,
  ) {
    this.parts = partsOf(reply);
    this.swapped = { swapped: true, now };
  }

  /** What the next key held, if it is reported. A refusal rejects `operation`. */
  nextValue(operation: Waiting): string | undefined {
    this.position++;
    if (this.cursor === this.parts.length) return undefined;
    const position = Number(this.parts[this.cursor]);
    if (Math.abs(position) !== this.position) return undefined;
    const text = this.parts[this.cursor + 1] as string;
    this.cursor += 2;
    if (position > 0) return unescape(text);
    const refusal = new Error(text);
    this.refusals.push(refusal);
    operation.reject(refusal);
    return undefined;
  }

  /** How the swap of the next key ended. */
  nextSwap(operation: Waiting): SwapResult {
    const held = this.nextValue(operation);
    if (held === undefined) return this.swapped;
    return { swapped: false, current: held || undefined, now: this.now };
  }
}
