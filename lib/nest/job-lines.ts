import type { OnModuleInit, Provider } from '@nestjs/common';
import type { Runtime } from '../coordination/runtime.js';
import { JobLines } from '../steering/job-lines.js';
import { SteeredQueues } from '../steering/queues.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { GUARDS } from './jobs/interception.js';
import type { JobsHost } from './jobs/jobs-host.js';
import { RUNTIME, SCHEDULER, STEERED_QUEUES } from './tokens.js';

/** Puts the app's job policies in its manifest, for a dashboard in a process that lacks them. */
class PolicyAnnouncer implements OnModuleInit {
  constructor(
    private readonly host: JobsHost,
    private readonly scheduler: Scheduler,
  ) {}

  onModuleInit(): void {
    const [cluster] = this.scheduler.clusters;
    const jobPolicies = this.host.control.listed();
    if (jobPolicies.length > 0) cluster!.profile = { ...cluster!.profile, jobPolicies };
  }
}

/** The root module's providers for looking at jobs and steering them. */
export const steeringProviders: Provider[] = [
  {
    provide: STEERED_QUEUES,
    inject: [RUNTIME, GUARDS],
    useFactory: (runtime: Runtime, host: JobsHost) =>
      new SteeredQueues(runtime, host.control.queues),
  },
  {
    provide: JobLines,
    inject: [STEERED_QUEUES],
    useFactory: (queues: SteeredQueues) => new JobLines(queues),
  },
  {
    provide: PolicyAnnouncer,
    inject: [GUARDS, SCHEDULER],
    useFactory: (host: JobsHost, scheduler: Scheduler) => new PolicyAnnouncer(host, scheduler),
  },
];
