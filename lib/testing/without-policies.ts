import type { DynamicModule } from '@nestjs/common';
import { GUARDS, type Guards } from '../nest/jobs/interception.js';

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
    providers: [{ provide: GUARDS, useValue: guards }],
    exports: [GUARDS],
  };
}
