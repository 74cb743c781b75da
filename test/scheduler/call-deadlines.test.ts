import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { StoreSession } from '../../lib/coordination/store-session.js';
import { systemClock } from '../../lib/support/clock.js';

const never = () => new Promise(() => {});

const replies: Promise<unknown>[] = [];
const store = { name: 'slow', read: ([index]: string[]) => replies[Number(index)] };
const log = { log() {}, warn() {}, error() {} };

let session: StoreSession;

beforeEach(() => {
  vi.useFakeTimers();
  session = new StoreSession(store as never, systemClock, log);
});
afterEach(async () => {
  await session.close();
  vi.useRealTimers();
});

function watch(call: Promise<unknown>) {
  const watched = { outcome: 'waiting' as unknown };
  session.read([String(replies.push(call) - 1)]).then(
    (reply) => (watched.outcome = reply),
    (error) => (watched.outcome = error.cause.message),
  );
  return watched;
}

it('fails only the unanswered among calls that share a timer', async () => {
  const calls = [watch(never()), watch(Promise.resolve('answer')), watch(never())];
  expect(vi.getTimerCount()).toBe(1);

  await vi.advanceTimersByTimeAsync(5000);

  const tooLate = 'no answer within 5s';
  expect(calls.map(({ outcome }) => outcome)).toEqual([tooLate, 'answer', tooLate]);
});

it('gives a later call a limit of its own', async () => {
  const first = watch(never());
  await vi.advanceTimersByTimeAsync(3000);
  const second = watch(never());

  await vi.advanceTimersByTimeAsync(4999);
  expect([first.outcome, second.outcome]).toEqual(['no answer within 5s', 'waiting']);
  await vi.advanceTimersByTimeAsync(1);
  expect(second.outcome).toBe('no answer within 5s');
});

it('keeps the timer after closing only while a call is waiting', async () => {
  let answer!: (reply: string) => void;
  watch(new Promise((resolve) => (answer = resolve)));
  await session.close();
  expect(vi.getTimerCount()).toBe(1);

  answer('answer');
  await vi.advanceTimersByTimeAsync(0);

  expect(vi.getTimerCount()).toBe(0);
});
