import type { Job } from 'bullmq';
import { stampOf } from '../stamp.js';

/** Names a job in a line. It has the time of the dispatch, since an app can use a job id again. */
export type Ticket = string;

/** The jobs of one batch from the place `from` up to, but not including, `to`. */
export type Range = readonly [batch: string, from: number, to: number];

export type Entry = Ticket | Range;

/** One job of a batch. */
export interface Member {
  readonly batch: string;
  readonly place: number;
  readonly size: number;
}

/** What it takes to put a job in its line, and in its place among others. */
export interface Sighting {
  readonly jobId: string;
  readonly timestamp: number;
  readonly sequence: number;
  readonly entry: Entry;
}

const BULLMQ_ID = /^\d+$/;

export function ticketOf(job: Job): Ticket {
  // The ids of a batch are never used again.
  return `${memberOf(job) ? '' : job.timestamp.toString(36)} ${job.id}`;
}

export function jobIdOf(ticket: Ticket): string {
  return ticket.slice(ticket.indexOf(' ') + 1);
}

export function isOfBatch(ticket: Ticket): boolean {
  return ticket.startsWith(' ');
}

export function memberId(batch: string, place: number): string {
  return `${batch}-${place}`;
}

export function memberOf(job: Job): Member | undefined {
  const size = stampOf(job)?.batch;
  const id = size === undefined ? undefined : parseMemberId(job.id!);
  return id && { batch: id.batch, place: id.place, size: size! };
}

export function parseMemberId(jobId: string): Omit<Member, 'size'> | undefined {
  const end = jobId.lastIndexOf('-');
  const place = Number(jobId.slice(end + 1));
  return end > 0 && Number.isInteger(place) ? { batch: jobId.slice(0, end), place } : undefined;
}

/** The first and last jobs of a batch go through the queue, and either puts all of it in line. */
export function bringsBatch({ place, size }: Omit<Member, 'batch'>): boolean {
  return place === 0 || place === size - 1;
}

export function rangeOf({ batch, size }: Member): Range {
  return [batch, 0, size];
}

/** What a job that is in no line yet puts there. */
export function entryOf(job: Job): Entry {
  const member = memberOf(job);
  return member && bringsBatch(member) && job.attemptsMade === 0 ? rangeOf(member) : ticketOf(job);
}

/** The first `most` tickets. */
export function ticketsOf(entries: readonly Entry[], most = Infinity): Ticket[] {
  const tickets: Ticket[] = [];
  for (const entry of entries) {
    if (tickets.length === most) break;
    if (typeof entry === 'string') tickets.push(entry);
    else {
      const to = Math.min(entry[2], entry[1] + most - tickets.length);
      for (let place = entry[1]; place < to; place++) tickets.push(` ${memberId(entry[0], place)}`);
    }
  }
  return tickets;
}

export function countOf(entries: readonly Entry[]): number {
  return entries.reduce(
    (sum, entry) => sum + (typeof entry === 'string' ? 1 : entry[2] - entry[1]),
    0,
  );
}

/** Whether BullMQ numbered the job, which it does in the order of adding. */
export function isNumbered(jobId: string): boolean {
  return BULLMQ_ID.test(jobId);
}

/** By BullMQ's numbers if all have one, and otherwise by the producers' clocks. Ties keep their order. */
export function inOrderOfAdding<T extends Sighting>(jobs: readonly T[]): T[] {
  const haveNumbers = jobs.every(({ jobId }) => isNumbered(jobId));
  return jobs.toSorted(haveNumbers ? byNumber : byTime);
}

function byNumber(first: Sighting, second: Sighting): number {
  return Number(first.jobId) - Number(second.jobId);
}

export function byTime(first: Sighting, second: Sighting): number {
  return first.timestamp - second.timestamp || first.sequence - second.sequence;
}

export function sequenceOf(job: Job): number {
  return stampOf(job)?.sequence ?? 0;
}
