// What the library loads on demand. Each import stands directly inside a `try`, which is how
// a bundler knows to let it pass in an app that lacks the package.
import type { Redis } from 'ioredis';
import type { Pool } from 'pg';
import { SchedulingError } from '../support/errors.js';

export async function loadBullmq(): Promise<typeof import('bullmq')> {
  try {
    return await import('bullmq');
  } catch (cause) {
    throw missing('bullmq', cause);
  }
}

export async function loadNestBullmq(): Promise<typeof import('@nestjs/bullmq')> {
  try {
    return await import('@nestjs/bullmq');
  } catch (cause) {
    const message = 'A JobRouter needs @nestjs/bullmq, which cannot be loaded. Install it.';
    throw new SchedulingError('INVALID_DECORATOR', message, { cause });
  }
}

export async function loadRedis(): Promise<typeof Redis> {
  try {
    return (await import('ioredis')).Redis;
  } catch (cause) {
    throw missing('ioredis', cause);
  }
}

export async function loadPool(): Promise<typeof Pool> {
  try {
    return (await import('pg')).default.Pool;
  } catch (cause) {
    throw missing('pg', cause);
  }
}

function missing(name: string, cause: unknown): SchedulingError {
  return new SchedulingError(
    'STORE_REQUIRED',
    `SchedulingModule has no "store", and cannot load ${name} to use BullMQ's database. Install ${name}.`,
    { cause },
  );
}
