import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { expect, it, vi } from 'vitest';
import { memoryStore, Scheduled, SchedulingModule } from '../../lib/index.js';

class Billing {
  @Scheduled('0 3 * * *')
  charge() {
    return 'charged';
  }
}

async function warningsOf(imports) {
  @Module({ imports, providers: [Billing] })
  class App {}
  const logger = { log: vi.fn(), error: vi.fn(), warn: vi.fn() };
  const app = await NestFactory.createApplicationContext(App, { logger, abortOnError: false });
  await app.close();
  return logger.warn.mock.calls.map(([message]) => message);
}

it('warns of a task in an app that does not import the module', async () => {
  expect(await warningsOf([])).toEqual([
    expect.stringMatching(/@Scheduled on Billing.charge has no effect.*SchedulingModule.forRoot/),
  ]);
});

it('says nothing in an app that does', async () => {
  expect(await warningsOf([SchedulingModule.forRoot({ store: memoryStore() })])).toEqual([]);
});

it.each([
  ['alone', (builder) => builder],
  ['under useMocker', (builder) => builder.useMocker(() => ({}))],
])('lets a unit test provide the class %s', async (_how, adapt) => {
  const module = await adapt(Test.createTestingModule({ providers: [Billing] })).compile();

  expect(module.get(Billing).charge()).toBe('charged');
  expect(Reflect.ownKeys(module.get(Billing))).toEqual([]);
});
