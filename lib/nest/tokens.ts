// Strings, so that the ESM and CommonJS builds find each other's providers.

/** The `Runtime`. */
export const RUNTIME = 'nestjs-scheduling:runtime';
/** The checked `Settings`. */
export const SETTINGS = 'nestjs-scheduling:settings';
/** The `Scheduler`. */
export const SCHEDULER = 'nestjs-scheduling:scheduler';
/** The options as they were given to `forRoot`. */
export const OPTIONS = 'nestjs-scheduling:options';
/** The `StoreChoice`. */
export const STORE_CHOICE = 'nestjs-scheduling:store-choice';
/** The CLI's `Controls`. */
export const CONTROLS = 'nestjs-scheduling:controls';
/** The `SteeredQueues`. */
export const STEERED_QUEUES = 'nestjs-scheduling:steered-queues';
/** The `OutboxTable`, if the app has a database for one. */
export const OUTBOX_TABLE = 'nestjs-scheduling:outbox-table';
