import { openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { StoredFact, StoredStart } from './stored-edits.js';

/** Something that a process did or saw. */
export type Fact =
  | StoredFact
  /** User code was entered. `key` names what it holds alone: a task, a lock or a job's identity. */
  | {
      type: 'start';
      run: string;
      key: string;
      /** The code of the signal's reason, if it had aborted. */
      signal?: string | undefined;
      token?: number;
      scheduledAt?: number;
      /** By the machine's true clock, which is also the store's. */
      lateMs?: number;
      /** For a job, the dispatch whose payload it got. */
      payload?: string;
      /** For a lock or a run by hand, the call that asked for it. */
      call?: string;
      isByHand?: boolean;
      /** Set under `allowOverlapping()`, where a run does not hold its key alone. */
      mayOverlap?: boolean;
      /** Set for a resumable task alone. Such a run has finished if it ends with no signal. */
      resumed?: number;
      /** The checkpoint that it goes on from. */
      checkpoint?: number;
      stored?: StoredStart;
    }
  /** `saveCheckpoint()` resolved. The checkpoints of one occurrence count up from 1. */
  | { type: 'checkpoint'; run: string; value: number }
  /** A backfill of the occurrences from `from` to `to`, which no other run is for. */
  | { type: 'backfill'; key: string; from: number; to: number; step: 'asked' | 'accepted' }
  /** The run looked at its signal, midway or as it ended. */
  | { type: 'look' | 'end'; run: string; signal?: string | undefined }
  /** The library told of `count` occurrences from `from` to `to`. */
  | {
      type: 'report';
      source: 'event' | 'history';
      key: string;
      /** `missed`, `abandoned`, `failed`, `given-up`, or the reason for a skip. */
      what: string;
      from: number;
      to: number;
      count: number;
    }
  /** A call of `add()`. A job of an `addBulk()` names the one before it in the list, as `follows`. */
  | {
      type: 'dispatch';
      payload: string;
      job: string;
      id: string;
      isProbe?: boolean;
      follows?: string;
    }
  /** What the queue still holds, once it has had time to drain. */
  | { type: 'left-in-queue'; jobs: string[] }
  /** `add()` resolved. */
  | { type: 'dispatched'; payload: string; outcome: string }
  | { type: 'fault'; kind: string; replica: number; lastsMs: number }
  /** A process exited although nobody had told it to. */
  | { type: 'crash'; log: string; cause: string }
  /** The last fault is over. */
  | { type: 'healed' }
  /** A process began to join. `schedules` are those of the tasks that differ between releases. */
  | {
      type: 'boot';
      role: 'scheduler' | 'observer';
      environment: string;
      schedules?: Record<string, Instants>;
    }
  /** The process with that pid was killed, or was told to shut down. */
  | { type: 'exit'; of: number; isGraceful: boolean }
  /**
   * For so long, that process or every one is stalled or has trouble reaching the store. Only a
   * simulation can be sure of `losesNoCall`: that the store answers all that was sent to it.
   */
  | { type: 'trouble'; of: number | 'all'; lastsMs: number; losesNoCall?: boolean }
  /** For so long, the event loop of that process is blocked while its other threads go on. */
  | { type: 'blocked'; of: number; lastsMs: number; losesNoCall?: boolean }
  | { type: 'data-lost' }
  /** The store took a write for this task or lock, and its sender learnt so late or never. */
  | { type: 'unanswered'; key: string }
  /** The store took a write for this task, whose runs may overlap. */
  | { type: 'written'; key: string }
  /** A caller asked for a lock, or for a run by hand. */
  | { type: 'call'; call: string; kind: 'lock' | 'run'; key: string; waitMs: number }
  /** That call settled. `outcome` is `succeeded`, the code of an error, or the reason for a skip. */
  | { type: 'answer'; call: string; outcome: string };

/** Every instant that lies `offsetMs` after a multiple of `periodMs`. */
export interface Instants {
  periodMs: number;
  offsetMs: number;
}

export type Entry = Fact & { at: number; pid: number };
export type EntryOf<Type> = Entry & { type: Type };
export type Recorder = (fact: Fact, at?: number) => void;

/** The machine's monotonic clock, which every process shares and no fault touches. */
export function machineTime() {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** Each fact is with the kernel before the call returns, so `kill -9` cannot lose it. */
export function recorderIn(directory: string): Recorder {
  const { pid } = process;
  const file = openSync(join(directory, `${pid}.jsonl`), 'a');
  return (fact, at = machineTime()) => {
    writeSync(file, `${JSON.stringify({ ...fact, at, pid })}\n`);
  };
}

/** What all processes have recorded so far, oldest first. */
export function readHistory(directory: string): Entry[] {
  return readdirSync(directory)
    .filter((name) => name.endsWith('.jsonl'))
    .flatMap((name) => readFileSync(join(directory, name), 'utf8').split('\n').slice(0, -1))
    .map((line) => JSON.parse(line) as Entry)
    .sort((a, b) => a.at - b.at);
}

export function ofType<Type extends Fact['type']>(history: Entry[], type: Type) {
  return history.filter((entry): entry is EntryOf<Type> => entry.type === type);
}
