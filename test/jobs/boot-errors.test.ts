import { Processor, WorkerHost } from '@nestjs/bullmq';
import { Test } from '@nestjs/testing';
import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  SchedulingModule,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../lib/index.js';
import { checkBullVersion } from '../../lib/jobs/queues/refusals.js';
import { boot } from '../support/app.js';

function processor(...decorators) {
  class Search extends WorkerHost {
    async process() {}
  }
  return Reflect.decorate([Processor('search'), ...decorators], Search);
}

function service(...decorators) {
  class Cache {
    async warm() {}
  }
  const descriptor = Object.getOwnPropertyDescriptor(Cache.prototype, 'warm');
  const decorated = Reflect.decorate(decorators, Cache.prototype, 'warm', descriptor);
  Object.defineProperty(Cache.prototype, 'warm', decorated);
  return Cache;
}

const refusal = (providers, options?) => expect(boot(providers, options)).rejects;

describe('a mistake on a processor', () => {
  it.each([
    [() => [DebounceFor(30)], /@DebounceFor on Search: .*bare number 30.*'30s'/],
    [() => [DebounceFor()], /@DebounceFor on Search: The duration is undefined/],
    [() => [DebounceFor('1m', { maxWait: '30s' })], /maxWait \('30s'\) is shorter.*'1m'/],
    [() => [DebounceFor('1m', { maxwait: '2m' })], /no option "maxwait". Did you mean "maxWait"/],
    [() => [ShouldBeUnique({ uniqueFor: 3600 })], /uniqueFor is the bare number 3600/],
    [() => [ShouldBeUnique({ id: 'productId' })], /id must be a function, not 'productId'/],
    [() => [ShouldBeUnique({ job: ['a', 'b'] })], /job must be the name of one job/],
    [() => [ShouldBeUnique('1h')], /takes an object of options, not '1h'/],
    [() => [WithoutOverlapping({ via: 'locks' })], /on Search: There is no store named "locks"/],
    [() => [WithoutOverlapping({ wait: '5s' })], /"wait" has an effect only on a service method/],
    [() => [ShouldBeUnique(), DebounceFor('1s')], /@ShouldBeUnique on Search and @DebounceFor/],
    [() => [ShouldBeUnique(), DebounceFor('1s', { job: 'a' })], /both apply to the job "a"/],
    [() => [ShouldBeUnique(), ShouldBeUniqueUntilProcessing()], /both apply/],
    [() => [WithoutOverlapping({ job: 'a' }), WithoutOverlapping({ job: ' a ' })], /both apply/],
    [() => [DebounceFor('1s')], /needs the queue "search".*registerQueue/],
  ])('fails the boot: %#', (decorators, message) =>
    refusal([processor(...decorators())]).toThrow(message),
  );

  it('fails the boot if two processors of one queue disagree', async () => {
    await refusal([processor(ShouldBeUnique()), processor()]).toThrow(/different job policies/);
    await boot([processor(ShouldBeUnique()), processor(ShouldBeUnique())]);
  });

  it('fails the boot if process is a property, which cannot be guarded', () => {
    @Processor('search')
    @WithoutOverlapping()
    class Search extends WorkerHost {
      process = async () => {};
    }
    return refusal([Search]).toThrow(/needs process to be a method/);
  });

  it('fails the boot if forFeature gets no processor, or its queue is missing', async () => {
    const feature = (types) => refusal([], { imports: [SchedulingModule.forFeature(types)] });
    await feature([service()]).toThrow(/must be a @Processor, not \[class Cache\]/);
    await feature(processor()).toThrow(/must be a list of @Processor classes/);
    await feature([processor(ShouldBeUnique())]).toThrow(/forFeature.*needs the queue "search"/);
  });

  it('names the BullMQ release that it needs', () => {
    const queueOn = (version) => ({ name: 'search', metaValues: { version: `bullmq:${version}` } });
    expect(() => checkBullVersion(queueOn('5.9.0'))).toThrow(/need BullMQ 5.65.0 or later/);
    expect(() => checkBullVersion(queueOn('5.100.0'))).not.toThrow();
  });
});

describe('a decorator where it can have no effect', () => {
  it('fails the boot on a class that is no processor', () => {
    @ShouldBeUnique()
    class Mailer {}
    return refusal([Mailer]).toThrow(/@ShouldBeUnique on Mailer has no effect.*not a @Processor/);
  });

  it('fails the boot on a static method', () => {
    class Mailer {
      @ShouldBeUnique()
      static async send() {}
    }
    return refusal([Mailer]).toThrow(/Mailer.send has no effect/);
  });

  it('fails the boot on a synchronous service method', () => {
    class Mailer {
      @WithoutOverlapping()
      send(): void {}
    }
    return refusal([Mailer]).toThrow(/Mailer.send .*Declare the method async/);
  });

  it.each([
    [() => [ShouldBeUnique({ job: 'a' })], /"job" has an effect only on a processor/],
    [() => [ShouldBeUniqueUntilProcessing()], /Cache.warm has no effect.*@ShouldBeUnique/],
    [() => [ShouldBeUnique(), DebounceFor('1s')], /both apply to the same work/],
  ])('fails the boot on a service method: %#', (decorators, message) =>
    refusal([service(...decorators())]).toThrow(message),
  );

  it('fails the boot if two classes of one name would share their locks', () =>
    refusal([service(ShouldBeUnique()), service(ShouldBeUnique())]).toThrow(/Two classes/));

  it('fails the boot of an app without SchedulingModule', () => {
    const builder = Test.createTestingModule({ providers: [service(ShouldBeUnique())] });
    return expect(builder.compile()).rejects.toThrow(/import SchedulingModule.forRoot\(\)/);
  });
});
