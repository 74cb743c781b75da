import {
  Controller,
  Get,
  Inject,
  NotFoundException,
  Post,
  Req,
  Res,
  type Type,
  UseFilters,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { DashboardRequest, DashboardSettings } from '../options.js';
import { Endpoint } from './endpoint.js';
import { admitted, RefusalFilter } from './refusal-filter.js';
import { send } from './reply.js';

type Routed = { params?: Record<string, string> };

/**
 * The page, its assets and its data share one path, and differ by query. A URL of only a query
 * resolves rightly whatever prefix, proxy or trailing slash lies between the browser and the app.
 */
export function createController({ path, guards, decorators }: DashboardSettings): Type {
  @Controller({ path, version: VERSION_NEUTRAL })
  @UseGuards(...guards)
  @UseFilters(RefusalFilter)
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
      admitted.add(request);
      if ((request as Routed).params?.['*']) throw new NotFoundException();
      const { httpAdapter } = this.host;
      const { searchParams } = new URL(httpAdapter.getRequestUrl(request), 'http://localhost');
      send(httpAdapter, response, await this.endpoint.answer(request, searchParams));
    }
  }

  // Some guards look for their mark on the class, and others on the method.
  const { prototype } = SchedulingDashboardController;
  for (const decorate of decorators) {
    decorate(SchedulingDashboardController);
    decorate(prototype, 'read', { value: prototype.read });
    decorate(prototype, 'act', { value: prototype.act });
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
