import type { TestContext } from 'node:test';
import { type INestApplicationContext, Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { SchedulingEvents } from 'nestjs-scheduling';

type Server = 'redis' | 'postgres' | 'mysql' | 'memcached' | 'dynamodb';

/** The servers that floors.test.ts has started. */
export const servers: Record<Server, { port: number; url: string }> = JSON.parse(process.argv[2]);

export const QUIET = { logger: ['error' as const], abortOnError: false };

export function moduleOf(metadata: ModuleMetadata) {
  @Module(metadata)
  class AppModule {}
  return AppModule;
}

/** Boots an app that is closed when the test ends. */
export async function boot(test: TestContext, metadata: ModuleMetadata) {
  const app = await NestFactory.createApplicationContext(moduleOf(metadata), QUIET);
  test.after(() => app.close());
  return app;
}

/** Resolves to the name of the next task that succeeds in any of `apps`. */
export function nextSuccess(...apps: INestApplicationContext[]) {
  return new Promise<string>((resolve) => {
    for (const app of apps) {
      app.get(SchedulingEvents).on('TaskSucceeded', ({ name }) => resolve(name));
    }
  });
}
