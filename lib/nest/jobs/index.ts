import type { DynamicModule, Provider, Type } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { JobPolicyRow } from '../../jobs/collapse-reporter.js';
import type { Runtime } from '../../coordination/runtime.js';
import { RUNTIME } from '../tokens.js';
import { GUARDS, type Guards } from './interception.js';
import { JobsHost } from './jobs-host.js';
import { ProducerOnlyHost } from './producer-only.js';

export type { JobPolicyRow };

/** The token of the app's `JobPolicies`. */
export const JOB_POLICIES = 'nestjs-scheduling:job-policies';

export interface JobPolicies {
  /** Rejects with `STORE_UNAVAILABLE` if the counts cannot be read. */
  list(): Promise<JobPolicyRow[]>;
}

const FEATURE = 'nestjs-scheduling:feature';

class SchedulingFeatureModule {}

/** The root module's providers for jobs. */
export const jobProviders: Provider[] = [
  // This waits for nothing of the app's, so it is made first and can be injected anywhere.
  {
    provide: GUARDS,
    inject: [ModulesContainer],
    useFactory: (modules: ModulesContainer) => new JobsHost(modules),
  },
  {
    provide: JOB_POLICIES,
    inject: [GUARDS, RUNTIME],
    useFactory: (host: JobsHost, runtime: Runtime): JobPolicies => {
      host.start(runtime);
      return { list: () => host.control.list() };
    },
  },
];

/** The module behind `SchedulingModule.forFeature()`. */
export function featureModule(processors: Type[]): DynamicModule {
  const useFactory = (modules: ModulesContainer, root: Guards | undefined): Guards => {
    const host = root ?? ProducerOnlyHost.of(modules);
    host.addFeature(processors);
    return host;
  };
  const inject = [ModulesContainer, { token: GUARDS, optional: true }];
  return { module: SchedulingFeatureModule, providers: [{ provide: FEATURE, inject, useFactory }] };
}
