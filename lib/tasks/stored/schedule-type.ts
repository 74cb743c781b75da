import { readHandlerName } from './handler.js';
import type { ScheduleSpec } from './spec.js';
import type { StoredRow } from './stored-rows.js';

/** The name of a handler, which can carry the type of its schedules' data. Plain text is one too. */
export type ScheduleType<Data = unknown> = string & {
  /** For the compiler only. */
  readonly '~data'?: (data: Data) => Data;
};

/** What `set` takes for a handler with that data: a spec that has it, or a row that `get` gave. */
export type SpecFor<Data> = NoInfer<
  | (ScheduleSpec<Data> & (undefined extends Data ? unknown : { readonly data: Data }))
  | StoredRow<Data>
>;

/** Names a handler once, so that the compiler checks the data of its schedules wherever it is used. */
export function scheduleType<Data = undefined>(name: string): ScheduleType<Data> {
  return readHandlerName(name);
}
