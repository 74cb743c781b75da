import {
  Catch,
  Controller,
  Get,
  Inject,
  Module,
  Param,
  SetMetadata,
  UnauthorizedException,
  UseFilters,
  VersioningType,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { map, timeout } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { SchedulingDashboardModule } from '../../lib/dashboard/index.js';
import { oneTask, serve, throwing, untilAborted } from './serve.js';

const EVERY_REQUEST = [
  ['GET', ''],
  ['GET', '/'],
  ['HEAD', ''],
  ['GET', '?asset=script'],
  ['GET', '?asset=styles'],
  ['GET', '?view=tasks'],
  ['POST', '?action=pause&task=invoices'],
  ['POST', '/?action=pause&task=invoices'],
];

async function statuses(url, headers = {}) {
  const responses = EVERY_REQUEST.map(([method, rest]) => fetch(url + rest, { method, headers }));
  return [...new Set((await Promise.all(responses)).map(({ status }) => status))];
}

describe('the options', () => {
  it.each([[undefined], [{}], [{ guard: undefined }], [{ guard: [] }]])('refuse %j', (options) => {
    expect(() => SchedulingDashboardModule.forRoot(options)).toThrow(/needs a "guard", because/);
  });

  it.each([
    [{ guard: true }, /"guard" must be a Nest guard or a function/],
    [{ guard: [() => true, undefined] }, /"guard" must be a Nest guard or a function/],
    [{ guard: () => true, decorators: SetMetadata('a', 1) }, /"decorators" must be a list/],
    [{ guards: [] }, /Did you mean "guard"/],
    [{ guard: () => true, path: ' ' }, /"path" must be some text/],
  ])('name the mistake in %j', (options, message) => {
    expect(() => SchedulingDashboardModule.forRoot(options)).toThrow(message);
  });

  it('fail the boot of an app without the scheduling module', async () => {
    const imports = [SchedulingDashboardModule.forRoot({ guard: () => true })];
    await expect(Test.createTestingModule({ imports }).compile()).rejects.toThrow(
      'Import SchedulingModule.forRoot() as well',
    );
  });
});

describe.each(['express', 'fastify'])('on %s', (platform) => {
  const hasKey = (request) => request.headers['x-key'] === 'open';
  const admits = (context) => hasKey(context.switchToHttp().getRequest());

  @Module({ providers: [{ provide: 'admits', useValue: admits }], exports: ['admits'] })
  class AuthModule {}
  class InjectingGuard {
    constructor(@Inject('admits') private readonly check) {}
    canActivate(context) {
      return this.check(context);
    }
  }
  class PropertyGuard {
    canActivate = admits;
  }

  it.each([
    ['a function', hasKey],
    ['an async function', async (request) => hasKey(request)],
    ['an instance', { canActivate: admits }],
    ['a class that injects', InjectingGuard],
    ['a class with a property', PropertyGuard],
    ['a list', [() => true, InjectingGuard]],
  ])('puts every request behind %s', async (_kind, guard) => {
    const dashboard = { guard, imports: [AuthModule] };
    const { url, registry } = await serve(oneTask, { platform, dashboard });

    expect(await statuses(url)).toEqual([403]);
    expect((await registry.get('invoices')).paused).toBe(false);
    expect(await statuses(url, { 'x-key': 'open' })).toEqual([200]);
    expect((await registry.get('invoices')).paused).toBe(true);
  });

  it.each([
    ['returns anything but true', () => 'no'],
    ['throws', throwing('no session')],
  ])('stays shut if the function %s', async (_what, guard) => {
    const { url } = await serve(oneTask, { platform, dashboard: { guard } });
    expect(await statuses(url)).toEqual([403]);
  });

  it('does not call an error behind the guard a refusal', async () => {
    const setUp = (app) =>
      app.useGlobalInterceptors({ intercept: (_, next) => next.handle().pipe(timeout(1)) });
    const { act } = await serve((schedule) => schedule.call('slow', untilAborted).daily(), {
      platform,
      setUp,
    });

    expect(await act('run', { task: 'slow' })).toMatchObject({ status: 500 });
  });

  it.each(['getClass', 'getHandler'])(
    'can be exempted from a global guard that looks at %s()',
    async (place) => {
      const bearer = { canActivate: (context) => new Reflector().get('public', context[place]()) };
      const setUp = (app) => app.useGlobalGuards(bearer);
      const dashboard = { guard: hasKey, decorators: [SetMetadata('public', true)] };
      const { url } = await serve(oneTask, { platform, setUp, dashboard });

      expect(await statuses(url, { 'x-key': 'open' })).toEqual([200]);
      expect(await statuses(url)).toEqual([403]);
    },
  );

  it("keeps the challenge of a guard that asks for a browser's password", async () => {
    const canActivate = (context) => {
      context.switchToHttp().getResponse().header('WWW-Authenticate', 'Basic');
      throw new UnauthorizedException('Staff only.');
    };
    const { url } = await serve(oneTask, { platform, dashboard: { guard: { canActivate } } });

    const response = await fetch(url, { headers: { accept: 'text/html' } });

    expect([response.status, response.headers.get('www-authenticate')]).toEqual([401, 'Basic']);
    expect(await response.text()).toMatch('<p>Staff only.</p>');
  });

  it('leaves a refusal to a filter among its decorators', async () => {
    @Catch()
    class ToSignIn {
      catch(_error, host) {
        host.switchToHttp().getResponse().status(302).header('Location', '/sign-in').send();
      }
    }
    const dashboard = { guard: () => false, decorators: [UseFilters(ToSignIn)] };
    const { url } = await serve(oneTask, { platform, dashboard });

    expect((await fetch(url, { redirect: 'manual' })).headers.get('location')).toBe('/sign-in');
  });

  it('follows the global prefix, and has no version', async () => {
    const setUp = (app) =>
      app
        .setGlobalPrefix('api')
        .enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
    const dashboard = { path: '/admin/cron/' };
    const { origin } = await serve(oneTask, { platform, setUp, dashboard });

    expect(await statuses(`${origin}/api/admin/cron`)).toEqual([200]);
    expect(await statuses(`${origin}/admin/cron`)).toEqual([404]);
  });

  it("is untouched by the app's interceptors and pipes", async () => {
    const wrap = { intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) };
    const setUp = (app) =>
      app.useGlobalInterceptors(wrap).useGlobalPipes({ transform: throwing('invalid') });
    const { url, view, act } = await serve(oneTask, { platform, setUp });

    expect(await (await fetch(url)).text()).toMatch(/^<!doctype html>/);
    expect(await view('tasks')).toMatchObject({ rows: [{ name: 'invoices' }] });
    expect(await act('run', { task: 'invoices' })).toMatchObject({ ok: true });
  });

  it("leaves the app's own routes below its path alone", async () => {
    @Controller('scheduling')
    class Appointments {
      @Get(':id')
      find(@Param('id') id) {
        return `appointment ${id}`;
      }
    }
    const { url } = await serve(oneTask, { platform, controllers: [Appointments] });

    expect(await (await fetch(`${url}/7`)).text()).toBe('appointment 7');
    expect((await fetch(`${url}/7/8`)).status).toBe(404);
  });

  it('forbids framing, caching and foreign content', async () => {
    const { headers } = await fetch((await serve(oneTask, { platform })).url);

    expect(headers.get('content-security-policy')).toMatch(
      /^default-src 'none';.*frame-ancestors 'none'/,
    );
    expect(headers.get('x-frame-options')).toBe('DENY');
    expect(headers.get('cache-control')).toBe('no-store');
  });

  it.each([
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
    { origin: 'http://other.test' },
    { origin: 'http://other.test', 'x-forwarded-host': 'other.test' },
    { origin: 'null' },
  ])('refuses actions and data to a request with %j', async (headers) => {
    const { url, act, registry } = await serve(oneTask, { platform });

    expect(await act('pause', { task: 'invoices' }, headers)).toMatchObject({ status: 403 });
    expect((await fetch(`${url}?view=tasks`, { headers })).status).toBe(403);
    expect((await registry.get('invoices')).paused).toBe(false);
  });

  it('acts on a POST from its own origin, and never on a GET', async () => {
    const { url, origin, act, registry } = await serve(oneTask, { platform });

    await fetch(`${url}?action=pause&task=invoices`);
    expect((await registry.get('invoices')).paused).toBe(false);
    await act('pause', { task: 'invoices' }, { origin });
    expect((await registry.get('invoices')).paused).toBe(true);
  });
});

it('mounts on a Fastify that ignores trailing slashes', async () => {
  const adapter = new FastifyAdapter({ routerOptions: { ignoreTrailingSlash: true } });
  expect(await statuses((await serve(oneTask, { adapter })).url)).toEqual([200]);
});
