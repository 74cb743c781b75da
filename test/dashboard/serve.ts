import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { SchedulingDashboardModule } from '../../lib/dashboard/index.js';
import { ScheduleRegistry, SchedulingModule } from '../../lib/index.js';
import { createCluster, defining } from '../support/app.js';

/** Serves the dashboard on a free loopback port, for an app on a fake clock with these tasks. */
export async function serve(
  tasks,
  {
    cluster = createCluster(),
    dashboard = {},
    platform = 'express',
    adapter = platform === 'fastify' ? new FastifyAdapter() : undefined,
    setUp = (_app) => {},
    path = '/scheduling',
    imports = [],
    providers = [],
    controllers = [],
    namespace = 'shop',
    ...options
  } = {},
) {
  const builder = Test.createTestingModule({
    imports: [
      SchedulingModule.forRoot({ timezone: 'UTC', namespace }),
      SchedulingDashboardModule.forRoot({ guard: () => true, ...dashboard }),
      ...imports,
    ],
    providers: [defining(tasks), ...providers],
    controllers,
  });
  const module = await cluster.compile(builder, options);
  const settings = { logger: false, forceCloseConnections: true };
  const app = adapter
    ? module.createNestApplication(adapter, settings)
    : module.createNestApplication(settings);
  setUp(app);
  await app.listen(0, '127.0.0.1');
  await cluster.advance('0s');

  const origin = await app.getUrl();
  const url = origin + path;
  const ask = async (method, query, headers = {}) => {
    const response = await fetch(`${url}?${new URLSearchParams(query)}`, { method, headers });
    return { status: response.status, ...(await response.json()) };
  };
  return {
    app,
    cluster,
    origin,
    url,
    registry: app.get(ScheduleRegistry),
    view: (view, query = {}) => ask('GET', { view, ...query }),
    act: (action, query = {}, headers = {}) => ask('POST', { action, ...query }, headers),
  };
}

export function noTasks() {}

/** One daily task named `invoices` that does nothing. */
export function oneTask(schedule) {
  schedule.call('invoices', () => {}).daily();
}

/** A run that lasts until its signal aborts. */
export function untilAborted({ signal }) {
  return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
}

export function throwing(message) {
  return () => {
    throw new Error(message);
  };
}
