import { messageOf } from '../../support/text.js';

/** Runs SQL outside any transaction, on whichever connection is free. */
export type Query<Result> = (sql: string) => Promise<Result>;

/** A table that is created when a statement misses it. */
export interface Table<Result> {
  /** Its name, ready to be put in SQL. */
  readonly table: string;
  /** The `code` of the error for a missing table, and for a statement undone by a deadlock. */
  readonly codes: { readonly missingTable: string; readonly deadlock: string };
  /** The page of the manual that has its SQL, if not that of the stores. */
  readonly page?: string;
  createTable(query: Query<Result>): Promise<unknown>;
}

export type Statement<Result, Answer> = (query: Query<Result>) => Promise<Answer>;

const MOST_ATTEMPTS = 5;

/** Creates the table if it is missed. Tries again only after failures that changed nothing. */
export async function runOnTable<Result, Answer>(
  { table, codes, createTable, page = 'stores' }: Table<Result>,
  query: Query<Result>,
  statement: Statement<Result, Answer>,
): Promise<Answer> {
  let refusal: unknown;
  for (let attempt = 1; ; attempt++) {
    try {
      return await statement(query);
    } catch (error) {
      const { code } = error as { code?: unknown };
      if (code === codes.missingTable && refusal) throw cannotCreate(table, page, refusal);
      if (attempt === MOST_ATTEMPTS || (code !== codes.missingTable && code !== codes.deadlock)) {
        throw error;
      }
      // Losing a race to create the table is an error too, so the next attempt is the judge.
      if (code === codes.missingTable) {
        await createTable(query).catch((cause: unknown) => (refusal = cause));
      }
    }
  }
}

function cannotCreate(table: string, page: string, cause: unknown): Error {
  return new Error(
    `The store's table ${table} is missing and cannot be created: ${messageOf(cause)}. ` +
      `Create it with the SQL in docs/${page}.md.`,
  );
}
