import { outsideContext } from '../support/context.js';

/** An abort signal that costs nothing until someone asks for it. Most runs never do. */
export abstract class LazySignal {
  /** Why the signal aborted, once it has. */
  reason: Error | undefined;
  private controller: AbortController | undefined;

  get signal(): AbortSignal {
    return (this.controller ??= this.createController()).signal;
  }

  abort(reason: Error): void {
    if (this.reason) return;
    this.reason = reason;
    // The holder's listeners run now, and must not see the context of whoever aborts.
    outsideContext(() => this.controller?.abort(reason));
  }

  throwIfAborted(): void {
    this.checkDeadline();
    if (this.reason) throw this.reason;
  }

  /** Aborts now if a timer that has not had its turn yet would. */
  protected abstract checkDeadline(): void;

  // After a stall the holder's own code can run before our timer does, so every look at the
  // signal checks the deadline first.
  private createController(): AbortController {
    const controller = new AbortController();
    const { signal } = controller;
    if (this.reason) controller.abort(this.reason);
    const isAborted = (): boolean => {
      this.checkDeadline();
      return this.reason !== undefined;
    };
    Object.defineProperty(signal, 'aborted', { get: isAborted });
    signal.throwIfAborted = () => this.throwIfAborted();
    return controller;
  }
}
