import { type DynamicModule, Inject, Module, type NestModule, type Type } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { JOB_REPORTS, type JobReports } from '../nest/jobs/index.js';
import { OUTBOX_TABLE, SCHEDULER, STEERED_QUEUES } from '../nest/tokens.js';
import type { OutboxTable } from '../outbox/table.js';
import type { SteeredQueues } from '../steering/queues.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { SchedulingError } from '../support/errors.js';
import { createController, routeFor } from './http/controller.js';
import { Endpoint } from './http/endpoint.js';
import { type DashboardOptions, type DashboardRequest, readOptions } from './options.js';

const CONTROLLER = 'nestjs-scheduling:dashboard-controller';

/** Serves a page that shows the cluster's tasks, replicas and queues, and can run and pause tasks. */
@Module({})
export class SchedulingDashboardModule implements NestModule {
  /** Mounts the page behind `guard`. Import it beside `SchedulingModule.forRoot()`. */
  static forRoot<Request = DashboardRequest>(options: DashboardOptions<Request>): DynamicModule {
    const settings = readOptions(options);
    const controller = createController(settings);
    const inject = [SCHEDULER, JOB_REPORTS, STEERED_QUEUES, OUTBOX_TABLE].map((token) => ({
      token,
      optional: true,
    }));
    return {
      module: SchedulingDashboardModule,
      imports: settings.imports,
      controllers: [controller],
      providers: [
        { provide: CONTROLLER, useValue: controller },
        { provide: Endpoint, useFactory: createEndpoint, inject },
      ],
    };
  }

  /** @internal */
  constructor(
    @Inject(CONTROLLER) private readonly controller: Type,
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
  ) {}

  /** Nest calls this once the HTTP platform is known, and before it reads the routes. */
  configure(): void {
    routeFor(this.host.httpAdapter.getType(), this.controller);
  }
}

function createEndpoint(
  scheduler?: Scheduler,
  policies?: JobReports,
  queues?: SteeredQueues,
  outbox?: OutboxTable,
): Endpoint {
  if (scheduler && policies && queues) return new Endpoint(scheduler, policies, queues, outbox);
  throw new SchedulingError(
    'INVALID_OPTION',
    'SchedulingDashboardModule has nothing to show. Import SchedulingModule.forRoot() as well.',
  );
}
