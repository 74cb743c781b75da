import type { JobReports } from '../../nest/jobs/index.js';
import type { OutboxTable } from '../../outbox/table.js';
import { JobLines } from '../../steering/job-lines.js';
import type { SteeredQueues } from '../../steering/queues.js';
import type { Scheduler } from '../../tasks/scheduler.js';
import { isOutage, SchedulingError, type SchedulingErrorCode } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';
import { type Actions, createActions } from '../actions/actions.js';
import { performOnce } from '../actions/once.js';
import type { Outcome, Reading, Unavailable } from '../api-types.js';
import { describeCluster } from '../data/cluster.js';
import { createViews, type Views } from '../data/views.js';
import type { DashboardRequest } from '../options.js';
import { ASSETS, PAGE } from './files.js';
import { choose, failure, json, Refusal, type Reply } from './reply.js';
import { requireSameOrigin } from './same-origin.js';

const STATUSES: Partial<Record<SchedulingErrorCode, number>> = {
  INVALID_OPTION: 400,
  INVALID_DURATION: 400,
  INVALID_SCHEDULE: 400,
  UNKNOWN_TASK: 404,
  UNKNOWN_QUEUE: 404,
  NAMESPACE_CONFLICT: 409,
  SHUTTING_DOWN: 503,
};

/** Answers every request that the guard has let in. */
export class Endpoint {
  private readonly views: Views;
  private readonly actions: Actions;

  constructor(
    private readonly scheduler: Scheduler,
    policies: JobReports,
    queues: SteeredQueues,
    private readonly outbox?: OutboxTable,
  ) {
    this.views = createViews(scheduler, policies, queues, outbox);
    this.actions = createActions(scheduler, new JobLines(queues));
  }

  /** Expected failures are answered here, where the app's exception filters cannot reshape them. */
  async answer(request: DashboardRequest, query: URLSearchParams): Promise<Reply> {
    try {
      return await this.route(request, query);
    } catch (error) {
      if (error instanceof Refusal) return failure(error.message, error.status);
      if (!(error instanceof SchedulingError)) throw error;
      return failure(error.message, STATUSES[error.code] ?? 500);
    }
  }

  private async route(request: DashboardRequest, query: URLSearchParams): Promise<Reply> {
    const isAction = request.method === 'POST';
    if (!isAction && !query.has('view')) {
      return query.has('asset') ? choose(ASSETS, query, 'asset') : PAGE;
    }
    requireSameOrigin(request.headers);
    return json(
      isAction
        ? await this.act(query)
        : { ...(await this.read(query)), hasOutbox: this.outbox?.isInUse },
    );
  }

  private async read(query: URLSearchParams): Promise<Reading<object>> {
    const { scheduler } = this;
    const read = choose(this.views, query, 'view');
    const failures = await scheduler.refresh();
    try {
      return { ...(await read(query, failures)), cluster: describeCluster(scheduler, failures) };
    } catch (error) {
      if (!isOutage(error)) throw error;
      const cluster = describeCluster(scheduler, failures);
      // A store can fail between two reads, and its index can fail alone.
      const outages = failures.size > 0 ? cluster.outages : [messageOf(error)];
      const view: Unavailable = { isUnavailable: true };
      return { ...view, cluster: { ...cluster, outages } };
    }
  }

  private act(query: URLSearchParams): Promise<Outcome> {
    const { scheduler } = this;
    const action = choose(this.actions, query, 'action');
    const perform = (): Promise<Outcome> => action(query).catch(admitDoubt);
    if (!query.has('key')) return perform();
    // A task in a store of its own can be acted on while the default store is down.
    const cluster = scheduler.get(query.get('task') ?? '')?.cluster ?? scheduler.clusters[0]!;
    return performOnce(cluster, query, perform);
  }
}

/** A write that got no answer may have landed. */
function admitDoubt(error: unknown): never {
  if (!isOutage(error)) throw error;
  throw new Refusal(503, `${messageOf(error)} It is not known whether this took effect.`);
}
