import { isThenable } from '../support/contain.js';
import { SchedulingError } from '../support/errors.js';

/**
 * An open transaction of pg, mysql2, TypeORM, Prisma, Drizzle, Kysely, Knex or MikroORM, or a
 * function that runs one statement, which has no parameters, in a transaction of any other library.
 */
export type OutboxTransaction = object | ((sql: string) => PromiseLike<unknown>);

type Run = (sql: string) => PromiseLike<unknown>;

/** The members by which the libraries are told apart. None of them is imported. */
interface Handle {
  readonly query: (sql: string) => Promise<unknown>;
  readonly execute: Run;
  // pg
  readonly escapeLiteral?: unknown;
  readonly totalCount?: number;
  readonly getTransactionStatus?: () => string | null;
  // mysql2
  readonly escapeId?: unknown;
  readonly getConnection?: unknown;
  readonly promise?: () => Handle;
  readonly connection?: Handle;
  readonly serverStatus?: number;
  // TypeORM
  readonly createQueryRunner?: unknown;
  readonly getRepository?: unknown;
  readonly queryRunner?: Handle;
  readonly isTransactionActive?: boolean;
  // Prisma
  readonly $executeRawUnsafe?: Run;
  readonly $connect?: unknown;
  // Drizzle
  readonly session?: { readonly client?: Handle };
  readonly rollback?: unknown;
  // Kysely and Knex
  readonly isTransaction?: boolean;
  readonly executeQuery?: (query: object) => Promise<unknown>;
  readonly raw?: Run;
  readonly isCompleted?: () => boolean;
  // MikroORM
  readonly isInTransaction?: () => boolean;
}

interface Library {
  readonly name: string;
  /** What to pass instead of something that is no open transaction. */
  readonly expected: string;
  owns(tx: Handle): unknown;
  isOpen(tx: Handle, table: string): boolean | Promise<boolean>;
  run(tx: Handle, sql: string): PromiseLike<unknown>;
}

/** Bits of MySQL's server status. Without autocommit, any statement is part of a transaction. */
const IN_TRANSACTION = 1;
const AUTOCOMMIT = 2;
const NO_ACTIVE_TRANSACTION = '25P01';

/** The first that owns a handle counts. */
const LIBRARIES: readonly Library[] = [
  {
    name: 'Prisma',
    expected: 'the argument of $transaction(async (tx) => ...)',
    owns: (tx) => tx.$executeRawUnsafe,
    isOpen: (tx) => !tx.$connect,
    run: (tx, sql) => tx.$executeRawUnsafe!(sql),
  },
  {
    name: 'pg',
    expected: 'a client on which BEGIN has been awaited',
    owns: (tx) => tx.totalCount !== undefined || (tx.escapeLiteral && tx.query),
    isOpen: (tx, table) => tx.totalCount === undefined && (statusOf(tx) ?? askPostgres(tx, table)),
    run: (tx, sql) => tx.query(sql),
  },
  {
    name: 'mysql2',
    expected: 'a connection on which beginTransaction() has been awaited',
    owns: (tx) => (tx.getConnection ? tx.escapeId : tx.escapeId && tx.query),
    isOpen: (tx) => !tx.getConnection && (statusOf(tx) ?? askMysql(tx)),
    run: (tx, sql) => withPromises(tx).query(sql),
  },
  {
    name: 'MikroORM',
    expected: 'the EntityManager of em.transactional(async (em) => ...)',
    owns: (tx) => tx.isInTransaction && tx.execute,
    isOpen: (tx) => tx.isInTransaction!(),
    run: (tx, sql) => tx.execute(sql),
  },
  {
    name: 'TypeORM',
    expected: 'the EntityManager of transaction(), or a QueryRunner after startTransaction()',
    owns: (tx) => tx.getRepository ?? tx.isTransactionActive !== undefined,
    isOpen: (tx) => (tx.queryRunner ?? tx).isTransactionActive === true,
    run: (tx, sql) => tx.query(sql),
  },
  {
    name: 'Kysely',
    expected: 'the argument of transaction().execute(async (trx) => ...)',
    owns: (tx) => tx.executeQuery,
    isOpen: (tx) => tx.isTransaction === true,
    run(tx, sql) {
      const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
      return tx.executeQuery!({ sql, parameters: [], query, queryId: { queryId: 'outbox' } });
    },
  },
  {
    name: 'Drizzle',
    expected: 'the argument of db.transaction(async (tx) => ...)',
    owns: (tx) => tx.session && tx.execute,
    isOpen: (tx) => tx.rollback !== undefined && statusOf(tx.session!.client) !== false,
    run: (tx, sql) => tx.execute(sql),
  },
  {
    name: 'Knex',
    expected: 'the argument of knex.transaction(async (trx) => ...)',
    owns: (tx) => tx.raw,
    isOpen: (tx) => tx.isTransaction === true && !tx.isCompleted!(),
    run: (tx, sql) => tx.raw!(sql),
  },
];

/** The way to run a statement in `tx`. It refuses what is known to be no open transaction. */
export async function runnerOf(tx: OutboxTransaction, table: string): Promise<Run> {
  const handle = Object(tx) as Handle;
  const library = LIBRARIES.find(({ owns }) => owns(handle));
  if (!library) return ownRunner(tx);
  if (await library.isOpen(handle, table)) return (sql) => library.run(handle, sql);
  throw new SchedulingError(
    'INVALID_DISPATCH',
    `The outbox was given an object of ${library.name} that is no open transaction, so the ` +
      `dispatch would not depend on a commit. Pass ${library.expected}.`,
  );
}

function ownRunner(tx: unknown): Run {
  return (sql) => {
    const result: unknown = typeof tx === 'function' ? tx(sql) : undefined;
    if (isThenable(result)) return result;
    // The value is not shown, since a connection holds a password.
    throw new SchedulingError(
      'INVALID_DISPATCH',
      `The outbox's first argument must be a transaction of one of ` +
        `${LIBRARIES.map(({ name }) => name).join(', ')}, or a function that runs SQL in a ` +
        `transaction and returns a promise, such as (sql) => tx.query(sql).`,
    );
  };
}

/** Whether the server's last reply said that a transaction is open. Older drivers do not keep that. */
function statusOf(client: Handle | undefined): boolean | undefined {
  if (client?.getTransactionStatus) return /[TE]/.test(client.getTransactionStatus() ?? '');
  const status = client?.serverStatus ?? client?.connection?.serverStatus;
  return status === undefined ? undefined : isOpenStatus(status);
}

function isOpenStatus(status: number): boolean {
  return (status & IN_TRANSACTION) !== 0 || (status & AUTOCOMMIT) === 0;
}

/** It is the lock that the insert takes anyway, which Postgres grants only inside a transaction. */
async function askPostgres(client: Handle, table: string): Promise<boolean> {
  try {
    await client.query(`LOCK TABLE ${table} IN ROW EXCLUSIVE MODE`);
    return true;
  } catch (error) {
    if ((error as { code?: unknown }).code === NO_ACTIVE_TRANSACTION) return false;
    throw error;
  }
}

async function askMysql(connection: Handle): Promise<boolean> {
  const [reply] = (await withPromises(connection).query('DO 0')) as [{ serverStatus: number }];
  return isOpenStatus(reply.serverStatus);
}

function withPromises(connection: Handle): Handle {
  return connection.promise?.() ?? connection;
}
