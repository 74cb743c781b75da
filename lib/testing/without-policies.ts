import type { DynamicModule } from '@nestjs/common';
import { GUARDS, type Guards } from '../nest/jobs/interception.js';
import { JobPolicies } from '../nest/jobs/job-policies.js';
import { makeRoutersWorkerHosts } from '../nest/jobs/job-router.js';

class WithoutPoliciesModule {}

/**
 * A module for unit tests, in place of `SchedulingModule`. Methods and processors with a job policy
 * run at once, as if they had none.
 */
export function withoutPolicies(): DynamicModule {
  const guards: Guards = { token: GUARDS, guardOf: () => undefined, addFeature: () => {} };
  return {
    module: WithoutPoliciesModule,
    global: true,
    providers: [
      { provide: GUARDS, useFactory: () => makeRoutersWorkerHosts().then(() => guards) },
      {
        provide: JobPolicies,
        useValue: { wrap: (_queueName: string, handler: unknown) => handler },
      },
    ],
    exports: [GUARDS, JobPolicies],
  };
}
