import { MetadataScanner } from '@nestjs/core';
import { isRequestScoped } from '../compat/container.js';
import { cronOptionsOf, type TimerDecorator, timerOf } from '../compat/schedule.js';
import type { Mark } from '../marks.js';
import { methodOf, misplaced, type Provider } from '../providers.js';
import type { CronOptions } from './nest-schedule.js';

/** A method with `@Cron`, `@Interval` or `@Timeout`. */
export interface TimerMethod {
  readonly provider: Provider;
  readonly member: string;
  readonly timer: TimerDecorator;
  /** Our decorators on it. */
  readonly marks: readonly Mark[];
}

export interface CronMethod extends TimerMethod {
  readonly options: CronOptions;
}

/** The methods that @nestjs/schedule calls, in its order. Throws for a guard that cannot work. */
export function findTimerMethods(providers: readonly Provider[]): TimerMethod[] {
  const methods = timerMethodsOf(providers);
  methods.forEach(checkGuards);
  return methods.filter(({ provider }) => isSeenByNest(provider));
}

export function cronsAmong(methods: readonly TimerMethod[]): CronMethod[] {
  return methods
    .filter(({ timer }) => timer === 'Cron')
    .map((method) => ({
      ...method,
      options: cronOptionsOf(methodOf(method.provider.type, method.member)),
    }));
}

/** Whether any of our decorators is on a method that @nestjs/schedule calls. */
export function hasMarkedTimer({ type, marks }: Provider): boolean {
  return marks.some(({ member }) => member && timerOf(methodOf(type, member)));
}

/** For the providers of a lazily loaded module, at which @nestjs/schedule does not look. */
export function refuseLazyGuards(providers: readonly Provider[]): void {
  for (const method of timerMethodsOf(providers.filter(hasMarkedTimer))) {
    checkGuards(method);
    if (method.timer !== 'Cron' || !method.marks[0]) continue;
    const why = 'has no effect: @Cron does not run in a lazily loaded module.';
    throw misplaced(method.provider.type, method.marks[0], `${why} Use @Scheduled, which does.`);
  }
}

function timerMethodsOf(providers: readonly Provider[]): TimerMethod[] {
  const scanner = new MetadataScanner();
  return providers.flatMap((provider) =>
    scanner.getAllMethodNames(provider.type.prototype as object).flatMap((member) => {
      const timer = timerOf(methodOf(provider.type, member));
      return timer ? [{ provider, member, timer, marks: provider.marksOn(member) }] : [];
    }),
  );
}

function checkGuards({ provider, timer, marks }: TimerMethod): void {
  const [mark] = marks;
  if (!mark) return;
  const refuse = (mark: Mark, why: string): Error => misplaced(provider.type, mark, why);
  const scheduled = marks.find(({ decorator }) => decorator === 'Scheduled');
  if (timer !== 'Cron') {
    if (scheduled) return;
    throw refuse(
      mark,
      `cannot guard an @${timer}, which counts from each replica's own start, so replicas share ` +
        `no instant. Use @Scheduled((s) => s.every('10s')) instead, or LockService in the method.`,
    );
  }
  if (scheduled) throw refuse(scheduled, 'would run the method beside its @Cron. Remove one.');
  if (isSeenByNest(provider)) return;
  const kind = isRequestScoped(provider.wrapper) ? 'request-scoped provider' : 'transient factory';
  throw refuse(mark, `has no effect: @Cron never runs on a ${kind}. Use @Scheduled, which does.`);
}

function isSeenByNest({ wrapper }: Provider): boolean {
  return !isRequestScoped(wrapper) && Boolean(wrapper.instance);
}
