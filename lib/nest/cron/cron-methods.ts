import { MetadataScanner } from '@nestjs/core';
import type { Mark } from '../marks.js';
import { methodOf, misplaced, NEST_SCHEDULER_TYPE, type Provider } from '../providers.js';
import type { CronOptions } from './nest-schedule.js';

/** A `@Cron` method of one provider. */
export interface CronMethod {
  readonly provider: Provider;
  readonly member: string;
  readonly options: CronOptions;
  readonly isGuarded: boolean;
}

/** By the values of `SchedulerType`, which @nestjs/schedule does not export. */
const TIMERS: Record<number, string> = { 1: 'Cron', 2: 'Timeout', 3: 'Interval' };

/** Every `@Cron` that @nestjs/schedule finds, in its order. Throws for a guard that cannot work. */
export function findCronMethods(providers: Provider[], guardsAll: boolean): CronMethod[] {
  const scanner = new MetadataScanner();
  return providers.flatMap((provider) =>
    scanner
      .getAllMethodNames(provider.type.prototype as object)
      .flatMap((member) => cronMethodOf(provider, member, guardsAll) ?? []),
  );
}

/** Whether any of our decorators is on a method that @nestjs/schedule calls. */
export function hasMarkedTimer(provider: Provider): boolean {
  return provider.marks.some(({ member }) => member && timerOf(provider, member));
}

/**
 * `cron` passes a method nothing, so one that has a flag or a default value as its first parameter
 * must not find a `TaskContext` there.
 */
export function takesContext({ provider: { type }, member }: CronMethod): boolean {
  const types = Reflect.getMetadata('design:paramtypes', type.prototype as object, member) as
    unknown[] | undefined;
  return methodOf(type, member).length > 0 && (types?.[0] ?? Object) === Object;
}

function cronMethodOf(
  provider: Provider,
  member: string,
  guardsAll: boolean,
): CronMethod | undefined {
  const timer = timerOf(provider, member);
  if (!timer) return undefined;
  const marks = provider.marksOn(member);
  const refuse = (mark: Mark, why: string): Error => misplaced(provider.type, mark, why);
  const scheduled = marks.find(({ decorator }) => decorator === 'Scheduled');
  const [mark] = marks;
  if (timer !== 'Cron') {
    if (!mark || scheduled) return undefined;
    throw refuse(
      mark,
      `cannot guard an @${timer}, which counts from each replica's own start, so replicas share ` +
        `no instant. Use @Scheduled((s) => s.every('10s')) instead, or LockService in the method.`,
    );
  }
  if (scheduled) throw refuse(scheduled, 'would run the method beside its @Cron. Remove one.');
  if (!provider.wrapper.isDependencyTreeStatic()) {
    if (!mark) return undefined;
    throw refuse(
      mark,
      `has no effect: @Cron never runs on a request-scoped provider. Use @Scheduled, which does.`,
    );
  }
  const method = methodOf(provider.type, member);
  const options = Reflect.getMetadata('SCHEDULE_CRON_OPTIONS', method) as CronOptions;
  return { provider, member, options, isGuarded: guardsAll || mark !== undefined };
}

function timerOf({ type }: Provider, member: string | symbol): string | undefined {
  return TIMERS[Reflect.getMetadata(NEST_SCHEDULER_TYPE, methodOf(type, member)) as number];
}
