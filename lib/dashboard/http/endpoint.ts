import type { JobPolicies } from '../../nest/jobs/index.js';
import type { Scheduler } from '../../tasks/scheduler.js';
import { SchedulingError, type SchedulingErrorCode } from '../../support/errors.js';
import { type Actions, createActions } from '../actions.js';
import type { Outcome } from '../api-types.js';
import { describeCluster } from '../data/cluster.js';
import { createViews, type Views } from '../data/views.js';
import type { DashboardRequest } from '../options.js';
import { ASSETS, PAGE } from './files.js';
import { choose, json, Refusal, type Reply } from './reply.js';
import { requireSameOrigin } from './same-origin.js';

const STATUSES: Partial<Record<SchedulingErrorCode, number>> = {
  UNKNOWN_TASK: 404,
  STORE_UNAVAILABLE: 503,
  SHUTTING_DOWN: 503,
};

/** Answers every request that the guard has let in. */
export class Endpoint {
  private readonly views: Views;
  private readonly actions: Actions;

  constructor(
    private readonly scheduler: Scheduler,
    policies: JobPolicies,
  ) {
    this.views = createViews(scheduler, policies);
    this.actions = createActions(scheduler);
  }

  /** Expected failures are answered here, where the app's exception filters cannot reshape them. */
  async answer(request: DashboardRequest, query: URLSearchParams): Promise<Reply> {
    try {
      return await this.route(request, query);
    } catch (error) {
      if (error instanceof Refusal) return failure(error, error.status);
      if (error instanceof SchedulingError) return failure(error, STATUSES[error.code] ?? 500);
      throw error;
    }
  }

  private async route(request: DashboardRequest, query: URLSearchParams): Promise<Reply> {
    const isAction = request.method === 'POST';
    if (!isAction && !query.has('view')) {
      return query.has('asset') ? choose(ASSETS, query, 'asset') : PAGE;
    }
    requireSameOrigin(request.headers);
    if (isAction) return json(await choose(this.actions, query, 'action')(query));

    const read = choose(this.views, query, 'view');
    const failures = await this.scheduler.refresh();
    const view = await read(query, failures);
    return json({ ...view, cluster: describeCluster(this.scheduler, failures) });
  }
}

function failure({ message }: Error, status: number): Reply {
  return json({ ok: false, message } satisfies Outcome, status);
}
