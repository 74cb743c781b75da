import type { DynamicModule, Provider, Type } from '@nestjs/common';
import { GUARDS, type Guards } from './interception.js';

class SchedulingFeatureModule {}

export const jobProviders: Provider[] = [
  { provide: GUARDS, useValue: { guardOf: () => undefined } satisfies Guards },
];

export function featureModule(_processors: Type[]): DynamicModule {
  return { module: SchedulingFeatureModule };
}
