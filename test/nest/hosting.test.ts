import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Catch, Controller, Get, HttpException, Inject, NotFoundException } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  ProcessFailedError,
  Scheduled,
  ScheduleRegistry,
  SchedulingError,
  SchedulingModule,
  UnknownTaskError,
} from '../../lib/index.js';
import { chooseNamespace } from '../../lib/nest/namespace.js';
import { boot, createCluster } from '../support/app.js';

afterEach(() => void vi.restoreAllMocks());

it('starts once although Nest calls the start-up hooks twice', async () => {
  class Billing {
    @Scheduled((s) => s.everyMinute().onEveryServer())
    charge() {}
  }
  const cluster = createCluster();
  const { app, logs } = await boot([Billing], { cluster });

  // What `init()` of a Nest 11 microservice goes on to do.
  await app.callInitHook();
  await app.callBootstrapHook();
  await cluster.advance('1m');

  expect(cluster.runs()).toHaveLength(1);
  expect(logs.filter((line) => line.includes('1 task on'))).toHaveLength(1);
});

describe('the default namespace', () => {
  function startFrom(workingDirectory, entry, manifest = '{ "name": "shop" }') {
    const root = mkdtempSync(join(tmpdir(), 'namespace-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    const files = {
      'app/package.json': manifest,
      'app/node_modules/launcher/package.json': '{ "name": "launcher" }',
      'other/package.json': '{ "name": "other" }',
    };
    for (const [file, text] of Object.entries(files)) {
      mkdirSync(join(root, file, '..'), { recursive: true });
      writeFileSync(join(root, file), text);
    }
    vi.spyOn(process, 'cwd').mockReturnValue(join(root, workingDirectory));
    vi.spyOn(process, 'argv', 'get').mockReturnValue(['node', join(root, entry)]);
    return () => chooseNamespace(undefined, [{ scope: 'cluster' }]);
  }

  it.each([
    ['.', 'app/dist/main.js', 'shop'],
    ['.', 'app/node_modules/launcher/bin.js', 'shop'],
    ['other', 'app/dist/main.js', 'other'],
  ])('from %s with the entry file %s is "%s"', (workingDirectory, entry, expected) => {
    expect(startFrom(workingDirectory, entry)()).toBe(expected);
  });

  it('names a package.json that cannot be read', () => {
    expect(startFrom('app', 'app/main.js', '{ "name": ')).toThrow(/app.package\.json.*"namespace"/);
  });
});

describe('UnknownTaskError', () => {
  @Controller()
  class Tasks {
    constructor(@Inject(ScheduleRegistry) readonly registry) {}

    @Get()
    get() {
      return this.registry.get('typo');
    }
  }
  @Catch()
  class CatchAll {
    catch(error, host) {
      const isHttp = error instanceof HttpException;
      const response = host.switchToHttp().getResponse();
      response.status(isHttp ? error.getStatus() : 500).json(isHttp ? error.getResponse() : {});
    }
  }

  it.each([
    ["Nest's own filter", []],
    ["an app's catch-all filter", [new CatchAll()]],
  ])('is a 404 under %s', async (_filter, filters) => {
    const module = await Test.createTestingModule({
      imports: [SchedulingModule.forRoot()],
      controllers: [Tasks],
    }).compile();
    const app = module.createNestApplication().useGlobalFilters(...filters);
    onTestFinished(() => app.close());
    await app.listen(0, '127.0.0.1');

    const response = await fetch(await app.getUrl());

    expect(response.status).toBe(404);
    expect(await response.json()).toMatchObject({ message: "There is no task named 'typo'." });
  });

  it('is still a SchedulingError, and no other kind of one', async () => {
    const { registry } = await boot([]);
    const error = await registry.get('typo').catch((thrown) => thrown);

    for (const type of [UnknownTaskError, SchedulingError, NotFoundException, Error]) {
      expect(error).toBeInstanceOf(type);
    }
    expect(error).not.toBeInstanceOf(ProcessFailedError);
    expect(new NotFoundException()).not.toBeInstanceOf(SchedulingError);
  });
});
