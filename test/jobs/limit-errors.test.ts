import { Processor, WorkerHost } from '@nestjs/bullmq';
import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  JobRouter,
  MaxConcurrent,
  OnJob,
  RateLimited,
  RetryAfter,
  Scheduled,
  ThrottlesExceptions,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot } from '../support/app.js';
import { useDate } from './support/queue-app.js';
import { decorate, serviceWith } from './support/service.js';

const id = (data) => data.id;
const ordered = (options?) => WithoutOverlapping({ id, ordered: true, ...options });
const refusal = (...providers) => expect(boot(providers)).rejects;

function processor(Base, onClass, onMethods = {}) {
  class Mail extends Base {
    async send() {}
    async other() {}
  }
  if (Base === WorkerHost) Mail.prototype.process = async () => {};
  for (const [member, decorators] of Object.entries(onMethods)) decorate(Mail, member, decorators);
  return Reflect.decorate([Processor('mail'), ...onClass], Mail);
}

describe('a mistake that fails the boot', () => {
  it.each([
    [
      () => [MaxConcurrent(0)],
      /@MaxConcurrent on Mail: The limit must be a whole number from 1 to 1000, not 0/,
    ],
    [() => [MaxConcurrent(1001)], /from 1 to 1000, not 1001/],
    [() => [RateLimited(1.5, '1s')], /The number of starts must be a whole number/],
    [() => [RateLimited(10, 60)], /The span is the bare number 60/],
    [() => [RateLimited(10, '1s', { ordered: true })], /no option "ordered"/],
    [
      () => [RateLimited(10, '1s', { wait: '1s' })],
      /"wait" has an effect only on a service method/,
    ],
    [() => [RateLimited(10, '1s', { key: ' ' })], /key must be some text/],
    [() => [RateLimited(10, '1s')], /needs the queue "mail"/],
    [() => [ThrottlesExceptions(3)], /The pause is undefined/],
    [() => [ThrottlesExceptions(3, '1m', { when: true })], /when must be a function/],
    [() => [WithoutOverlapping({ onFailure: 'pause' })], /'pause' beside \{ ordered: true \}/],
    [() => [RateLimited(10, '1s', { cost: 2 })], /cost must be a function/],
    [() => [WithoutOverlapping({ ordered: 'yes' })], /ordered must be true or false/],
    [
      () => [ordered(), MaxConcurrent(5, { id: (data) => data.id })],
      /already allows only one at a time/,
    ],
    [() => [ordered(), DebounceFor('1s', { maxWait: '5s' })], /a later job could fall due first/],
    [() => [ordered(), DebounceFor('1s', { job: 'a' })], /a later job could fall due first/],
    [
      () => [MaxConcurrent(2, { key: 'k' }), MaxConcurrent(2, { key: 'k' })],
      /use the key "k" for the same work/,
    ],
  ])('on a processor: %#', (decorators, message) =>
    refusal(processor(WorkerHost, decorators())).toThrow(message),
  );

  it.each([
    [JobRouter, [], {}, /Mail is a JobRouter that knows no job/],
    [WorkerHost, [], { send: [OnJob('a')] }, /Make it extend JobRouter/],
    [
      JobRouter,
      [],
      { send: [OnJob('')] },
      /@OnJob on Mail.send: Its argument must be the name of one job/,
    ],
    [
      JobRouter,
      [],
      { send: [OnJob('a')], other: [OnJob('a')] },
      /Mail.send and Mail.other both have/,
    ],
    [
      JobRouter,
      [],
      { send: [OnJob('a'), MaxConcurrent(2, { job: 'b' })] },
      /Remove its \{ job \} option/,
    ],
    [
      JobRouter,
      [ordered({ job: 'welcom' })],
      { send: [OnJob('welcome')] },
      /Did you mean "welcome"/,
    ],
  ])('on a router: %#', (Base, onClass, onMethods, message) =>
    refusal(processor(Base, onClass, onMethods)).toThrow(message),
  );

  it.each([
    [() => [ordered()], /"ordered" has an effect only on a processor/],
    [() => [Scheduled('* * * * *'), RateLimited(1, '1m')], /has no meaning on a scheduled task/],
    [() => [WithoutOverlapping(), MaxConcurrent(2)], /already allows only one at a time/],
  ])('on a method: %#', (decorators, message) =>
    refusal(serviceWith(decorators(), () => {})).toThrow(message),
  );

  it('is a key whose users disagree on its limit', () =>
    refusal(
      serviceWith([RateLimited(10, '1s', { key: 'stripe' })], () => {}),
      processor(WorkerHost, [RateLimited(20, '1s', { key: 'stripe' })]),
    ).toThrow(/share the key "stripe" but differ in their limit \(20 and 10\)/));
});

describe('RetryAfter', () => {
  it.each([
    ['30s', 30_000],
    ['120', 120_000],
    [' 1.5 ', 1500],
    ['-1', 0],
    ['99999999999999', 365 * 86_400_000],
    [null, 60_000],
    ['', 60_000],
    ['Fri, 15 Jan 2027 08:02:00 GMT', 120_000],
    ['Friday, 15-Jan-27 08:02:00 GMT', 120_000],
    ['Fri Jan 15 08:02:00 2027', 120_000],
    ['2027-01-15T09:02:00+01:00', 120_000],
    ['Sun, 06 Nov 1994 08:49:37 GMT', 0],
    [new Date('2027-01-15T08:00:05Z'), 5000],
  ])('takes %j', (when, delayMs) => {
    useDate(Date.parse('2027-01-15T08:00:00Z'));

    expect(new RetryAfter(when).delayMs).toBe(delayMs);
  });

  it.each([30, 'soon', new Date(NaN)])('refuses %j', (when) => {
    expect(() => new RetryAfter(when)).toThrow(/The duration of RetryAfter is/);
  });
});
