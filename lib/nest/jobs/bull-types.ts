// BullMQ is an optional peer. These comments stay in the published declarations, so that an app
// without it still compiles.
/* eslint-disable @typescript-eslint/ban-ts-comment */

/** @ts-ignore */
export type BullJob = import('bullmq').Job;
/** @ts-ignore */
export type BullWorker = import('bullmq').Worker;
