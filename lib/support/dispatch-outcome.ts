import { checkValue } from './options.js';

/**
 * What became of a dispatch: it was stored (`queued`), dropped because a unique job holds its
 * identity (`duplicate`), or replaced by a newer payload before it was stored (`superseded`).
 */
export type DispatchOutcome = 'queued' | 'duplicate' | 'superseded';

const OUTCOME = Symbol.for('nestjs-scheduling:outcome');

type Marked = { [OUTCOME]?: DispatchOutcome };

/** Says what became of a job that `queue.add()` or `queue.addBulk()` resolved to. */
export function dispatchOutcome(job: { readonly name: string }): DispatchOutcome {
  checkValue(
    typeof job?.name === 'string',
    'The argument of dispatchOutcome()',
    'one job that add() or addBulk() resolved to',
    job,
  );
  return (job as Marked)[OUTCOME] ?? 'queued';
}

export function withOutcome<T extends object>(job: T, outcome: DispatchOutcome): T {
  (job as Marked)[OUTCOME] = outcome;
  return job;
}
