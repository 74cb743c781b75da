import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import * as Sentry from '@sentry/nestjs';
import { ClsModule, ClsServiceManager, UseCls } from 'nestjs-cls';
import { OtelInstanceCounter, OtelMethodCounter, Span, Traceable } from 'nestjs-otel';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { currentLock, memoryStore, ShouldBeUnique, WithoutOverlapping } from '../../lib/index.js';
import { boot } from '../support/app.js';
import { useRedis } from './support/backends.js';
import { drained, gate } from './support/queue-app.js';
import { serviceWith } from './support/service.js';
import { bootProcessor, ORDERS, processorWith, stacksWith } from './support/stacking.js';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

const backend = useRedis();
const [spans, reader] = [new InMemorySpanExporter(), new OnDemandReader()];

beforeAll(() => {
  const spanProcessors = [new SimpleSpanProcessor(spans)];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  Sentry.init({
    dsn: 'http://key@127.0.0.1/1',
    transport: () => ({ send: async () => ({}), flush: async () => true }),
    tracesSampleRate: 1,
    defaultIntegrations: false,
  });
});
afterAll(() => Sentry.close());

async function counted(name) {
  const { resourceMetrics } = await reader.collect();
  const all = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
  return all.find(({ descriptor }) => descriptor.name === name)?.dataPoints[0].value;
}

const statusesOf = (name) =>
  spans.getFinishedSpans().flatMap((span) => (span.name === name ? [span.status.code] : []));
const cls = ClsServiceManager.getClsService();

const OTHERS = {
  SentryTraced: {
    make: (name) => Sentry.SentryTraced(name),
    inside: (name) => JSON.stringify(Sentry.spanToJSON(Sentry.getActiveSpan())).includes(name),
  },
  Span: {
    make: (name) => Span(name),
    after: (name) => expect(statusesOf(name)).toEqual(Array(2).fill(SpanStatusCode.UNSET)),
  },
  OtelMethodCounter: {
    make: (name) => OtelMethodCounter({ name }),
    after: async (name) => expect(await counted(name)).toBe(2),
  },
  UseCls: {
    make: (name) => UseCls({ setup: (context) => context.set('name', name) }),
    imports: [ClsModule.forRoot()],
    inside: (name) => cls.get('name') === name,
  },
};

describe.each(ORDERS)('a policy %s', (_, stack) => {
  describe.each(Object.entries(OTHERS))('@%s', (_, other) => stacksWith(backend, stack, other));

  it('a wrapper with no parameters leaves a job its signal at shutdown', async () => {
    const name = randomUUID();
    const running = gate();
    const handle = (_job, signal) => {
      running.open();
      return sleep(60_000, undefined, { signal });
    };
    const type = processorWith(name, stack(ShouldBeUnique(), Sentry.SentryTraced()), handle);
    const { app, queue } = await bootProcessor(backend, name, type, { shutdownTimeout: '50ms' });
    await queue.add('a', {});
    await running.opened;

    await app.close();

    const next = await bootProcessor(
      backend,
      name,
      processorWith(name, [], () => 'done'),
    );
    await drained(next.queue);
    expect(await next.queue.getCompleted()).toMatchObject([{ attemptsMade: 1, stalledCounter: 0 }]);
  });

  it('the class decorators of nestjs-otel guards jobs and methods', async () => {
    const name = `c${randomUUID()}`;
    const theirs = (type) => {
      Traceable()(type);
      return OtelInstanceCounter({ name })(type);
    };
    const isLocked = () => currentLock() !== undefined;
    const Handler = Reflect.decorate(
      stack(WithoutOverlapping(), theirs),
      processorWith(name, [ShouldBeUnique()], isLocked),
    );
    const Service = theirs(serviceWith([WithoutOverlapping()], isLocked));
    const { queue } = await bootProcessor(backend, name, Handler);
    const { app } = await boot([Service], { store: memoryStore() });
    spans.reset();

    await queue.add('a', {});
    await drained(queue);

    expect(await queue.getCompleted()).toMatchObject([{ returnvalue: true }]);
    expect(await app.get(Service).run()).toBe(true);
    expect([statusesOf('Handler.process'), statusesOf('Service.run')]).toEqual([[0], [0]]);
    expect(await counted(name)).toBe(2);
  });
});
