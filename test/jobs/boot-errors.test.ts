import { Processor, WorkerHost } from '@nestjs/bullmq';
import { SetMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  SchedulingModule,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../lib/index.js';
import { bullInternals } from '../../lib/nest/compat/bull-internals.js';
import { boot } from '../support/app.js';
import { decorate } from './support/service.js';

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
  return decorate(Cache, 'warm', decorators);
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
    expect(() => bullInternals.check(queueOn('5.9.0'))).toThrow(/need BullMQ 5.65.0 or later/);
    expect(() => bullInternals.check(queueOn('5.100.0'))).not.toThrow();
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

  it('fails the boot on a handler of @nestjs/bull', () => {
    const Process = SetMetadata('bull:module_queue_process', {});
    return refusal([service(DebounceFor('1s'), Process)]).toThrow(
      /@DebounceFor on Cache.warm cannot govern the jobs of @nestjs\/bull/,
    );
  });

  it("fails the boot if a processor's helper method would drop calls", async () => {
    const withHelper = (policy) => Reflect.decorate([Processor('search')], service(policy));
    for (const policy of [DebounceFor('1s'), ShouldBeUnique()]) {
      await refusal([withHelper(policy)]).toThrow(/Cache.warm would not collapse.*{ job:/);
    }
    await boot([withHelper(WithoutOverlapping())]);
  });

  it.each([
    ['classes', (type) => ({ useClass: type })],
    ['factories', (type) => ({ useFactory: async () => new type() })],
    ['values', (type) => ({ useValue: new type() })],
  ])('fails the boot if two %s provide one class under two tokens', (_, use) => {
    const Cache = service(ShouldBeUnique());
    return refusal(['eu', 'us'].map((provide) => ({ provide, ...use(Cache) }))).toThrow(
      /@ShouldBeUnique on Cache.warm .*"eu" and "us".*useExisting.*extends Cache/,
    );
  });

  it('boots with aliases of one instance, and with a subclass for each token', async () => {
    const Cache = service(ShouldBeUnique());
    class OtherCache extends Cache {}
    const { app, heard } = await boot([
      { provide: 'handed on', useFactory: (cache) => cache, inject: [Cache] },
      Cache,
      { provide: 'alias', useExisting: Cache },
      { provide: 'other', useClass: OtherCache },
    ]);
    const skipped = heard('UniqueJobSkipped');

    await Promise.all([Cache, 'alias', 'handed on', 'other'].map((token) => app.get(token).warm()));

    expect(skipped.map(({ name }) => name)).toEqual(['Cache.warm', 'Cache.warm']);
  });

  it('fails the boot if forFeature alone would keep its locks in memory', () => {
    const Cache = service(WithoutOverlapping());
    const builder = Test.createTestingModule({
      imports: [SchedulingModule.forFeature([])],
      providers: [{ provide: Cache, useValue: new Cache() }],
    });
    return expect(builder.compile()).rejects.toThrow(/Cache.warm needs SchedulingModule.forRoot/);
  });

  it('fails the boot of an app without SchedulingModule', () => {
    const builder = Test.createTestingModule({ providers: [service(ShouldBeUnique())] });
    return expect(builder.compile()).rejects.toThrow(/import SchedulingModule.forRoot\(\)/);
  });
});

it.each(['', 's', 'aBe'])('refuses a guarded method of a class named %j', async (name) => {
  const Minified = Object.defineProperty(service(ShouldBeUnique()), 'name', { value: name });

  await refusal([Minified]).toThrow(/@ShouldBeUnique on .*warm cannot hold.*keep class names/);
});
