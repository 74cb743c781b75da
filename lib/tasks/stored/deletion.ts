import { checkOptions, checkValue } from '../../support/options.js';
import { nextTurn } from '../../support/slices.js';
import type { Handler } from './handler.js';
import { readId, type ScheduleId } from './spec.js';
import { StoredTask } from './stored-task.js';

/** Which schedules `deleteMany` deletes. It has either `id` or `prefix`. */
export interface DeleteManyOptions {
  /** The default is all handlers. */
  readonly handler?: string | undefined;
  readonly id?: ScheduleId | undefined;
  /** All ids that start with this text, which must not be empty. */
  readonly prefix?: string | undefined;
}

const PAGE_SIZE = 1000;

/** A tenant's id that is missing by mistake must not come to mean all of them. */
export function checkDeletion(options: DeleteManyOptions): void {
  checkOptions('deleteMany()', options, ['handler', 'id', 'prefix']);
  const { id, prefix } = options;
  const hasOne =
    id === undefined ? typeof prefix === 'string' && prefix !== '' : prefix === undefined;
  checkValue(hasOne, 'What to delete', 'named by an "id" or a "prefix" that is not empty', options);
  readId(id ?? prefix);
}

/** Resolves to how many there were. It holds one page at a time, and reads no other ids. */
export async function deleteMatching(
  handler: Handler,
  { id, prefix }: DeleteManyOptions,
): Promise<number> {
  if (id !== undefined) return Number(await new StoredTask(handler, readId(id)).delete());
  let count = 0;
  for (let after: string | undefined; ; await nextTurn()) {
    const entries = await handler.list({ prefix, after, limit: PAGE_SIZE });
    const deletions = entries.map((entry) => new StoredTask(handler, entry.id).delete(entry.value));
    count += (await Promise.all(deletions)).filter(Boolean).length;
    if (entries.length < PAGE_SIZE) return count;
    after = entries.at(-1)!.id;
  }
}
