import { BullModule, getQueueToken } from '@nestjs/bullmq';
import { JobLines, RateLimited, WithoutOverlapping } from '../../lib/index.js';
import { queueWith } from '../jobs/support/queue-app.js';
import { boot } from '../support/app.js';

export const ORDER = '@WithoutOverlapping on Handler';
export const RATE = '@RateLimited on Handler';
export const RETRIES = { attempts: 5, backoff: 3_600_000 };

/** A queue with an order for each endpoint, and a rate for each customer. */
export function webhooks(backend, { max = 1000, onFailure = undefined, ...settings } = {}) {
  const policies = [
    WithoutOverlapping({ id: (data) => data.endpoint, ordered: true, onFailure }),
    RateLimited(max, '1h', { id: (data) => data.customer }),
  ];
  return queueWith(backend, policies, settings);
}

export function deliveries(customer, endpoint, length, opts = undefined) {
  return Array.from({ length }, (_, n) => ({
    name: 'deliver',
    data: { customer, endpoint, n },
    opts,
  }));
}

export const failWith = (message) => () => Promise.reject(new Error(message));

/** What an app imports to have a queue, and none of its policies. */
export function registering({ connection }, { name }) {
  return [BullModule.forRoot({ connection }), BullModule.registerQueue({ name })];
}

export async function apiServer(backend, jobs) {
  const api = await boot([], { store: jobs.store, imports: registering(backend, jobs) });
  return { ...api, lines: api.app.get(JobLines), queue: api.app.get(getQueueToken(jobs.name)) };
}
