import { isThenable } from './contain.js';

interface Observer<T> {
  next(value: T): void;
  error(error: unknown): void;
  complete(): void;
}

/** The part of an RxJS Observable that this library uses. */
export interface ObservableLike<T> {
  readonly lift: unknown;
  subscribe(observer: Observer<T>): { unsubscribe(): void };
}

/** Whatever has an abort signal, which is asked for only if there is a subscription to end. */
interface Abortable {
  readonly signal: AbortSignal;
}

/** The same test as RxJS's own. `subscribe` alone would also match a Redis client. */
function isObservable(value: unknown): value is ObservableLike<unknown> {
  const candidate = value as Partial<ObservableLike<unknown>> | null | undefined;
  return typeof candidate?.subscribe === 'function' && typeof candidate.lift === 'function';
}

/**
 * What to await so that the work behind a handler's `result` is done. An Observable does nothing
 * until it has a subscriber, so it gets one, which stays until it completes or `owner` aborts.
 */
export function completionOf(result: unknown, owner?: Abortable): unknown {
  if (isThenable(result)) return Promise.resolve(result).then((it) => completionOf(it, owner));
  return isObservable(result) ? lastValueOf(result, owner?.signal) : result;
}

/** A filter's answer. Of an Observable that is the first value, since a Subject never completes. */
export async function answerOf(result: unknown): Promise<unknown> {
  const answer = await result;
  return isObservable(answer) ? firstValueOf(answer) : answer;
}

async function lastValueOf(
  source: ObservableLike<unknown>,
  signal: AbortSignal | undefined,
): Promise<unknown> {
  signal?.throwIfAborted();
  let last: unknown;
  let abort!: () => void;
  let subscription: { unsubscribe(): void } | undefined;
  try {
    return await new Promise((resolve, error) => {
      abort = () => error(signal!.reason);
      signal?.addEventListener('abort', abort);
      const next = (value: unknown): void => void (last = value);
      subscription = source.subscribe({ next, error, complete: () => resolve(last) });
    });
  } finally {
    signal?.removeEventListener('abort', abort);
    subscription?.unsubscribe();
  }
}

async function firstValueOf(source: ObservableLike<unknown>): Promise<unknown> {
  let subscription: { unsubscribe(): void } | undefined;
  try {
    return await new Promise((next, error) => {
      const complete = (): void => error(new Error('Its Observable completed without a value.'));
      subscription = source.subscribe({ next, error, complete });
    });
  } finally {
    subscription?.unsubscribe();
  }
}
