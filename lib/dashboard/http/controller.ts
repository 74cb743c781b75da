import {
  Controller,
  Get,
  Inject,
  NotFoundException,
  Post,
  Req,
  Res,
  type Type,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { DashboardRequest, NestGuard } from '../options.js';
import { Endpoint } from './endpoint.js';
import { headersOf } from './reply.js';

type Routed = { params?: Record<string, string> };

/**
 * The page, its assets and its data share one path, and differ by query. A URL of only a query
 * resolves rightly whatever prefix, proxy or trailing slash lies between the browser and the app.
 */
export function createController(path: string, guards: NestGuard[]): Type {
  @Controller({ path, version: VERSION_NEUTRAL })
  @UseGuards(...guards)
  class SchedulingDashboardController {
    constructor(
      @Inject(Endpoint) private readonly endpoint: Endpoint,
      @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
    ) {}

    // With the bare request and response, the app's pipes and interceptors change neither.
    read(@Req() request: DashboardRequest, @Res() response: unknown): Promise<void> {
      return this.answer(request, response);
    }

    act(@Req() request: DashboardRequest, @Res() response: unknown): Promise<void> {
      return this.answer(request, response);
    }

    private async answer(request: DashboardRequest, response: unknown): Promise<void> {
      if ((request as Routed).params?.['*']) throw new NotFoundException();
      const { httpAdapter } = this.host;
      const { searchParams } = new URL(httpAdapter.getRequestUrl(request), 'http://localhost');
      const reply = await this.endpoint.answer(request, searchParams);
      for (const [name, value] of headersOf(reply)) httpAdapter.setHeader(response, name, value);
      httpAdapter.reply(response, reply.body, reply.status);
    }
  }
  return SchedulingDashboardController;
}

/**
 * Express ignores a trailing slash. On Fastify a wildcard takes it: that yields to the app's own
 * routes, and unlike a second fixed route it does not clash with `ignoreTrailingSlash`.
 */
export function routeFor(platform: string, { prototype }: Type): void {
  const paths = platform === 'fastify' ? ['', '*'] : [''];
  Get(paths)(prototype, 'read', { value: prototype.read });
  Post(paths)(prototype, 'act', { value: prototype.act });
}
