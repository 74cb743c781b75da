/** Calls user code without waiting for it, and hands a throw or a rejection to `onFailure`. */
export function contain(call: () => unknown, onFailure: (error: unknown) => void): void {
  try {
    const result = call();
    if (isThenable(result)) result.then(undefined, onFailure);
  } catch (error) {
    onFailure(error);
  }
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** A rejection handler for a failure that has been reported already. */
export function ignore(): void {}
