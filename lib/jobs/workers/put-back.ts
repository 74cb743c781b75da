/** Tells BullMQ, which goes by the name, that the job was put back and has used no attempt. */
export class PutBack extends Error {
  override readonly name = 'DelayedError';
}

/** The errors with which a handler tells BullMQ that it has put its job back. */
const PUT_BACK = ['DelayedError', 'WaitingError', 'WaitingChildrenError', 'RateLimitError'];

export function isPutBack(error: unknown): boolean {
  const { name = '', message } = (error ?? {}) as Partial<Error>;
  return PUT_BACK.includes(name) || message === 'bullmq:rateLimitExceeded';
}
