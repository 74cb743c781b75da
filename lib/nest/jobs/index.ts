import type { DynamicModule, Provider, Type } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { JobPolicyRow, ListedPolicy } from '../../jobs/collapse-reporter.js';
import type { Runtime } from '../../coordination/runtime.js';
import { RUNTIME } from '../tokens.js';
import { GUARDS, type Guards } from './interception.js';
import { JobPolicies } from './job-policies.js';
import { makeRoutersWorkerHosts } from './job-router.js';
import { JobsHost } from './jobs-host.js';
import { ProducerOnlyHost } from './producer-only.js';

/** The token of the app's `JobReports`. */
export const JOB_REPORTS = 'nestjs-scheduling:job-reports';

export interface JobReports {
  /** Rejects with `STORE_UNAVAILABLE` if the counts cannot be read. */
  list(ofOthers?: readonly ListedPolicy[]): Promise<JobPolicyRow[]>;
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
    provide: JOB_REPORTS,
    inject: [GUARDS, RUNTIME],
    useFactory: async (host: JobsHost, runtime: Runtime): Promise<JobReports> => {
      host.start(runtime);
      await makeRoutersWorkerHosts();
      return { list: (ofOthers) => host.control.list(ofOthers) };
    },
  },
  {
    provide: JobPolicies,
    inject: [GUARDS],
    useFactory: (host: JobsHost) => new JobPolicies(host),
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
